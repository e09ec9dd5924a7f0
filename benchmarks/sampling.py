"""Our sampler, transformers' `generate`, and the matrix products that bound them both."""

from collections.abc import Callable
from statistics import median
from typing import Any

import torch
from transformers import CompileConfig, GenerationConfig, set_seed

from benchmarks.workload import MODEL, RESPONSE_LENGTH, SAMPLES, TEMPERATURE, Workload, timed
from stepward.generation.generator import Generator
from stepward.generation.prompts import encode_prompt
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from stepward.models.engine.weights import joined_linear
from stepward.models.loading import load_model, load_tokenizer


def ours(work: Workload, prompts: int, rows: int, response_length: int = RESPONSE_LENGTH) -> dict[str, float]:
    generator, problems = _generator(work, response_length, rows), work.problems(prompts)
    result: dict[str, float] = {}
    with timed(result):
        samples = generator.sample(problems, SAMPLES, Decoding(TEMPERATURE), seed=0)
    return result | {"tokens": sum(len(sample.completion.tokens) for sample in samples)}


@torch.inference_mode()
def generate(work: Workload, prompts: int, rows: int, cache: str) -> dict[str, float]:
    """`cache` is "dynamic", "static", "compiled" (static, with `torch.compile`) or "continuous"."""
    model, tokenizer = load_model(MODEL, work.dtype).to(work.device), load_tokenizer(MODEL)
    encoded = sorted(
        (list(encode_prompt(p.question, tokenizer, work.prompt_format)) for p in work.problems(prompts)), key=len
    )
    inputs = [prompt for prompt in encoded for _ in range(SAMPLES)]
    stop = tokenizer.eos_token_id
    config = GenerationConfig(
        do_sample=True,
        temperature=TEMPERATURE,
        top_k=0,
        max_new_tokens=RESPONSE_LENGTH,
        eos_token_id=stop,
        pad_token_id=stop,
    )
    set_seed(0)
    result: dict[str, float] = {}
    with timed(result):
        if cache == "continuous":
            responses = _continuous(model, inputs, config)
        else:
            responses = _in_batches(model, tokenizer, inputs, config, rows, cache)
    return result | {"tokens": sum(row.index(stop) + 1 if stop in row else len(row) for row in responses)}


@torch.no_grad()
def decode_step(work: Workload, rows: int) -> dict[str, float]:
    """Milliseconds of a decode step in the middle of a response, and of its matmuls alone, joined and packed."""
    generator = _generator(work, RESPONSE_LENGTH, rows)
    model, stamps = generator.sampler.model, dict[str, float]()
    prompts = [
        encode_prompt(p.question, generator.tokenizer, work.prompt_format) for p in work.problems(rows // SAMPLES)
    ]
    endless = Sampler(model, stop_ids=(), batch_size=rows)
    endless.sample([Request(prompts[0][:4], 2, 0)], Decoding(TEMPERATURE))  # the model's trials happen once
    for length in (32, 96):  # the difference leaves out reading the prompts
        # Each ends in a token of its own, because equal sequences would be computed as one row.
        requests = [Request((*prompt, seed), length, seed) for prompt in prompts for seed in range(SAMPLES)]
        with timed(stamps, str(length)):
            endless.sample(requests, Decoding(TEMPERATURE))

    groups = [[model.lm_head]]
    for attention, mlp in ((layer.self_attn, layer.mlp) for layer in model.model.layers):
        groups += [[attention.q_proj, attention.k_proj, attention.v_proj], [attention.o_proj]]
        groups += [[mlp.gate_proj, mlp.up_proj], [mlp.down_proj]]
    layers = [joined_linear(group, work.dtype, rows) for group in groups]
    inputs = [torch.randn(rows, group[0].in_features, dtype=work.dtype, device=work.device) for group in groups]

    def multiply() -> None:
        for layer, states in zip(layers, inputs, strict=True):
            layer(states)

    products, replay = dict[str, float](), _recorded(multiply, work)
    for repeat in range(7):
        with timed(products, str(repeat)):
            replay()
    return {"step_ms": 1000 * (stamps["96"] - stamps["32"]) / 64, "products_ms": 1000 * median(products.values())}


def _recorded(function: Callable[[], object], work: Workload) -> Callable[[], object]:
    """On a GPU as a graph, or it would be Python that is timed."""
    if work.device.type != "cuda":
        return function
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        function()
    return graph.replay


def _generator(work: Workload, response_length: int, rows: int) -> Generator:
    model = load_model(MODEL, work.dtype).to(work.device)
    return Generator(model, load_tokenizer(MODEL), work.prompt_format, response_length, rows)


def _in_batches(
    model: Any, tokenizer: Any, inputs: list[list[int]], config: GenerationConfig, rows: int, cache: str
) -> list[list[int]]:
    if cache != "dynamic":
        config.cache_implementation = "static"
    config.disable_compile = cache != "compiled"
    if cache == "compiled":
        config.compile_config = CompileConfig(mode="reduce-overhead" if model.device.type == "cuda" else "default")
        config.compile_config._compile_all_devices = True
    responses = []
    for start in range(0, len(inputs), rows):
        batch = tokenizer.pad({"input_ids": inputs[start : start + rows]}, padding_side="left", return_tensors="pt")
        output = model.generate(**batch.to(model.device), generation_config=config)
        responses += output[:, batch["input_ids"].shape[1] :].tolist()
    return responses


def _continuous(model: Any, inputs: list[list[int]], config: GenerationConfig) -> list[list[int]]:
    outputs = model.generate_batch(inputs, generation_config=config, progress_bar=False)
    return [output.generated_tokens for output in outputs.values()]
