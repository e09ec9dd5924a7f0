"""The timed parts: python -m benchmarks.gpu_check.speed FUNCTION FOLDER. Each times a second run of its work."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from peft import get_peft_model
from transformers import GenerationConfig, PreTrainedModel

from benchmarks.gpu_check.workload import write_weights
from benchmarks.workload import timed
from rl.stage import build_trainer
from stepward import load_config
from stepward.generation.prompts import encode_prompt
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from stepward.models.loading import load_model, load_tokenizer, peft_config
from stepward.run import Run
from stepward.runtime.devices import distributed_state, on_cpu

_PROBLEMS = 2 if on_cpu() else 16  # each with the samples that PPO draws, all in one batch
_LONGEST = 256


@dataclass(frozen=True)
class _Sampling:
    """The same work for every sampler: all responses are `length` tokens long."""

    prompts: list[tuple[int, ...]]
    length: int
    temperature: float

    @classmethod
    def of(cls, folder: Path) -> "_Sampling":
        run, tokenizer = Run(load_config(folder / "paper.yaml"), folder / "run"), load_tokenizer(str(folder / "policy"))
        config = run.config
        prompts = [encode_prompt(p.question, tokenizer, config.format) for p in run.problems.train[:_PROBLEMS]]
        repeated = [prompt for prompt in prompts for _ in range(config.ppo.num_generations)]
        return cls(repeated, min(config.sampling.response_length, _LONGEST), config.sampling.temperature)

    def speed(self, sample: Callable[[int], int]) -> int:
        """In tokens a second. `sample` takes the length of the responses, and returns how many tokens it drew."""
        sample(8)
        with timed(result := dict[str, float]()):
            tokens = sample(self.length)
        return round(tokens / result["seconds"])


def sampling(folder: Path) -> dict[str, Any]:
    work = _Sampling.of(folder)
    model = load_model(str(folder / "policy"), torch.bfloat16).to(distributed_state().device)

    def ours(length: int) -> int:
        requests = [Request(prompt, length, seed) for seed, prompt in enumerate(work.prompts)]
        completions = Sampler(model, (), len(requests)).sample(requests, Decoding(work.temperature))
        return sum(len(completion.tokens) for completion in completions)

    speeds = {"generate": work.speed(lambda length: _generate(model, work, length)), "stepward": work.speed(ours)}
    get_peft_model(model, peft_config(load_config(folder / "paper.yaml").model))
    speeds["stepward_with_lora"] = work.speed(ours)
    is_fused = bool(vars(model.base_model).get("_passed_fusing"))
    return {"responses": len(work.prompts), "length": work.length, "fused": is_fused, "tokens_per_second": speeds}


def vllm_sampling(folder: Path) -> dict[str, Any]:
    from vllm import LLM, SamplingParams

    work = _Sampling.of(folder)
    memory = {"kv_cache_memory_bytes": 1 << 28, "enforce_eager": True} if on_cpu() else {}
    sizes = {"max_model_len": 1024, "max_num_seqs": len(work.prompts), "gpu_memory_utilization": 0.3}
    llm = LLM(str(folder / "policy"), skip_tokenizer_init=True, **sizes, **memory)

    def sample(length: int) -> int:
        llm.reset_prefix_cache()
        settings = SamplingParams(temperature=work.temperature, max_tokens=length, ignore_eos=True, detokenize=False)
        requests = llm.generate([{"prompt_token_ids": list(p)} for p in work.prompts], settings, use_tqdm=False)
        return sum(len(request.outputs[0].token_ids) for request in requests)

    return {"tokens_per_second": {"vllm": work.speed(sample)}}


def ppo_update(folder: Path) -> dict[str, Any]:
    """An update of `paper` with fewer problems, in two minibatches."""
    episodes = len(_Sampling.of(folder).prompts)
    settings = {
        "model.model_name_or_path": folder / "policy",
        "prm.trained": folder / "prm",
        "orm.trained": folder / "orm",
        "reward.truncated": "score",
        "ppo.episodes_per_update": episodes,
        "ppo.total_episodes": 2 * episodes,
        "ppo.num_mini_batches": 2,
        "ppo.filter_groups": False,  # a random model solves nothing, and would sample every spare batch
        "ppo.warmup_steps": 0,
        "ppo.stop_on": [],
        "data.validation_limit": 1,
    }
    config = load_config(folder / "paper.yaml", [f"--{key}={value}" for key, value in settings.items()])
    trainer = build_trainer(Run(config, folder / "run"))
    trainer.args.save_strategy = "no"
    trainer.train()
    row = [row for row in trainer.state.log_history if "update" in row][-1]
    phases = {key.removeprefix("time/"): row[key] for key in row if key.startswith("time/") and key != "time/total"}
    return {
        "episodes": episodes,
        "update_seconds": round(sum(phases.values()), 2),
        "peak_gib": round(row["memory/peak_gib"], 1),
        "response_tokens": row["response/tokens"],
        "phases": {phase: round(seconds, 2) for phase, seconds in phases.items()},
    }


def _generate(model: PreTrainedModel, work: _Sampling, length: int) -> int:
    width = max(map(len, work.prompts))
    tokens = torch.tensor([(-1,) * (width - len(prompt)) + prompt for prompt in work.prompts], device=model.device)
    lengths = {"min_new_tokens": length, "max_new_tokens": length}
    settings = GenerationConfig(do_sample=True, temperature=work.temperature, top_k=0, pad_token_id=0, **lengths)
    output = model.generate(tokens.clamp(min=0), attention_mask=(tokens >= 0).long(), generation_config=settings)
    return int(output[:, width:].numel())


if __name__ == "__main__":
    functions = {function.__name__: function for function in (write_weights, sampling, vllm_sampling, ppo_update)}
    torch.backends.cuda.enable_cudnn_sdp(False)  # it makes a plan for each new shape, which slows `generate` down
    print(json.dumps(functions[sys.argv[1]](Path(sys.argv[2]))))
