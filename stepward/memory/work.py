"""What loading, sampling, scoring and supervised training hold, in any stage."""

from collections.abc import Iterable, Iterator
from math import ceil

from stepward.config import SupervisedConfig
from stepward.memory import passes
from stepward.memory.placement import (
    backward_buffers,
    gathered_weights,
    inference_weights,
    loaded_weights,
    model_states,
    step_buffers,
    training_dtype_size,
)
from stepward.memory.setup import Setup
from stepward.memory.shapes import Shape
from stepward.memory.usage import Usage

Phases = Iterator[tuple[str, Usage]]  # by what the stage is then doing

# The bounds that the code sets itself, on a CPU and on a GPU.
SCORED_TOKENS = (2048, 32_768)  # stepward/runtime/devices.py
PREFILL_TOKENS = (4096, 16_384)  # stepward/models/engine/sampler.py
CHUNK_LOGITS = (1 << 23, 1 << 26)  # rl/learning/actor_critic.py
PAGE = 32  # stepward/models/engine/kernels.py
CACHE_SHARE = 2 / 3  # stepward/models/engine/sampler.py decodes as many rows as fit this share of the free memory
SHORTEST_GPU_PREFIX = 128  # it stores a shorter one in every row

_FEW_ROWS = 16  # sampling fewer at once is so slow that it does not count as fitting


def loading(setup: Setup, *models: Usage) -> Usage:
    """Models reach a GPU whole and one by one, by way of main memory."""
    return sum(models, Usage(main=max(model.total for model in models) if setup.device.is_gpu else 0))


def vllm_engine(setup: Setup, shape: Shape) -> Usage:
    """What a colocated vLLM holds from a stage's start to its end: its weights, and the rest of its share as cache."""
    settings = setup.config.sampling
    if settings.backend != "vllm" or settings.vllm_server_base_url:
        return Usage()
    whole = setup.device.memory * (1 if setup.device.is_gpu else setup.launch.local_processes)
    weights = shape.merged().weights * setup.dtype_size
    return Usage(weights=weights, cache=max(0, settings.vllm_gpu_memory_utilization * whole - weights))


def generator_weights(setup: Setup, shape: Shape) -> Usage:
    """Of a generator that only samples."""
    return vllm_engine(setup, shape) if setup.config.sampling.backend == "vllm" else inference_weights(setup, shape)


def sampling(
    setup: Setup, shape: Shape, held: Usage, length: int | None = None, responses: int | None = None, samples: int = 1
) -> Usage:
    """`held` is all else that the process holds. `length` is that of a question with one of its `samples` responses."""
    settings, question, is_gpu = setup.config.sampling, setup.question_length, setup.device.is_gpu
    if settings.backend == "vllm":  # which works within the share that is held
        return held
    held += Usage(weights=_sampling_copies(setup, shape, setup.device.memory - held.total))
    length = length or setup.solution_length
    if is_gpu and setup.prefix_length < SHORTEST_GPU_PREFIX:
        length += setup.prefix_length
    row = passes.kv_cache_bytes(shape, length, setup.dtype_size) + passes.logits_bytes(shape, 1)
    fitting = max(_FEW_ROWS, int(CACHE_SHARE * (setup.device.memory - held.total) / row))
    rows = min(settings.batch_size, responses or fitting, fitting)
    # On a CPU, the samples of a question are prefilled as one and share its full pages.
    questions, shared = (rows, 0) if is_gpu else (ceil(rows / samples), question // PAGE * PAGE)
    cached = setup.prefix_length + questions * shared + rows * (length - shared)
    prefilled = min(questions * question, PREFILL_TOKENS[is_gpu])
    prefill = passes.inference_bytes(shape, prefilled, question, setup.dtype_size)
    is_in_place = not is_gpu and settings.top_p == 1 and settings.top_k is None  # a kernel then reads the logits
    logits = rows * shape.vocab_size * 4 if is_in_place else passes.logits_bytes(shape, rows)
    return held + Usage(cache=passes.kv_cache_bytes(shape, cached, setup.dtype_size), activations=max(prefill, logits))


def scoring(setup: Setup, shapes: Iterable[Shape], length: int, solutions: int | None = None) -> Usage:
    """The models read one after the other."""
    most = max(length, SCORED_TOKENS[setup.device.is_gpu])
    tokens = min(most, solutions * length) if solutions else most
    return Usage(
        activations=max(
            (passes.inference_bytes(shape, tokens, length, setup.dtype_size) for shape in shapes), default=0
        )
    )


def chunk_of_logits(setup: Setup, shape: Shape, tokens: int) -> int:
    """The bytes of the logits that training computes at a time."""
    return passes.logits_bytes(shape, min(tokens, CHUNK_LOGITS[setup.device.is_gpu] // shape.vocab_size))


def supervised(setup: Setup, shape: Shape, settings: SupervisedConfig, length: int, logits: int = 0) -> Phases:
    tokens, held = settings.per_device_train_batch_size * length, model_states(setup, shape)
    kept: passes.Kept = "inputs" if settings.gradient_checkpointing else "all"
    activations = passes.training_bytes(shape, tokens, setup.dtype_size, training_dtype_size(setup, shape), kept)
    yield "loading", loading(setup, loaded_weights(setup, shape))
    yield "training", held + backward_buffers(setup, shape) + Usage(activations=activations + logits)
    yield "stepping", held + step_buffers(setup, shape)
    # An adapter is merged in float32. On a CPU the bfloat16 weights are a mapped file, which goes only as a whole.
    widened = 0 if setup.dtype_size == 4 else shape.frozen * (2 if setup.device.is_gpu else 4)
    written = shape.weights * 4 if setup.device.is_gpu else 0
    yield "saving", held + gathered_weights(setup, shape) + Usage(weights=widened, main=written)


def _sampling_copies(setup: Setup, shape: Shape, free: float) -> int:
    """The sampler's copies of the weights: joined, merged with their adapters in float32, and on a CPU repacked."""
    size, is_gpu = setup.dtype_size, setup.device.is_gpu
    if is_gpu:
        joined = shape.layers * shape.hidden_size * (shape.queries + 2 * shape.keys + 2 * shape.intermediate_size)
        copied = shape.matrices if shape.adapter and size == 4 else joined
        return copied * size if shape.matrices * size <= free / 2 else 0
    copied = shape.matrices + shape.output
    # Weights that need no cast stay a mapped file, which Linux counts as free memory.
    mapped = shape.weights * size if size == 2 and (shape.frozen or shape.fits_bfloat16) else 0
    if copied * size > min(free, (free + mapped) / 2):
        return 0
    return copied * (2 if shape.fits_bfloat16 else size)
