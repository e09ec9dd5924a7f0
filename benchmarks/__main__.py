"""Runs the benchmarks one after another. The last line printed is a JSON object of the ratios."""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from collections.abc import Collection
from ctypes.util import find_library
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from benchmarks.workload import LONG_RESPONSE_LENGTH, RESPONSE_LENGTH, VLLM_ENVIRONMENT
from stepward.models.engine.kernels import has_kernels

# `generate` is tried with each of these rows and caches, and the fastest counts.
if torch.cuda.is_available():
    _SAMPLER_PROMPTS, _ROWS, _GENERATE_SETTINGS = 64, 512, [(512, "dynamic"), (512, "compiled")]
else:
    _SAMPLER_PROMPTS, _ROWS, _GENERATE_SETTINGS = 8, 128, [(32, "static"), (16, "dynamic")]

_JOBS: dict[str, dict[str, Any]] = {
    "sampler_vs_vllm": {"prompts": 8, "length": RESPONSE_LENGTH, "may_stop": True},
    "long_vs_vllm": {"prompts": 2, "length": LONG_RESPONSE_LENGTH, "may_stop": False},
}

_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "TRL_EXPERIMENTAL_SILENCE": "1", "DO_NOT_TRACK": "1"}


@dataclass(frozen=True)
class Bench:
    data: Path
    peer: str  # the Python that has TRL 1.12
    vllm: str  # the Python that has vLLM
    parts: tuple[str, ...]  # those that are run

    def measure(self, function: str, in_peer: bool = False, in_vllm: bool = False, **options: Any) -> dict[str, Any]:
        python = self.vllm if in_vllm else self.peer if in_peer else sys.executable
        command = [python, "-m", "benchmarks.worker", function, str(self.data), json.dumps(options)]
        environment = os.environ | _QUIET | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
        if in_vllm:
            environment |= VLLM_ENVIRONMENT | {"LD_PRELOAD": _vllm_libraries()}
        done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
        if done.returncode:
            sys.exit(f"{function} failed:\n{done.stderr}")
        return dict(json.loads(done.stdout.splitlines()[-1]))


def parity(bench: Bench) -> dict[str, float]:
    ours, theirs = bench.measure("parity:ours"), bench.measure("parity:trl", in_peer=True)
    for name in ("advantages", "losses"):
        gap = max(abs(a - b) for a, b in zip(ours[name], theirs[name], strict=True))
        say(f"parity: {name} differ from TRL's by at most {gap:.1e}")
        if not gap < 1e-4:
            sys.exit(f"Our {name} are not TRL's:\n{ours[name]}\n{theirs[name]}")
    return {}


def sampler(bench: Bench) -> dict[str, float]:
    ours = _speed("sampler, ours", bench.measure("sampling:ours", prompts=_SAMPLER_PROMPTS, rows=_ROWS))
    best = max(
        _speed(
            f"sampler, generate, {rows} rows, {cache} cache",
            bench.measure("sampling:generate", prompts=_SAMPLER_PROMPTS, rows=rows, cache=cache),
        )
        for rows, cache in _GENERATE_SETTINGS
    )
    return {"sampler": ours / best}


def sampler_vs_vllm(bench: Bench) -> dict[str, float]:
    return _versus_vllm(bench, "sampler_vs_vllm")


def long_vs_vllm(bench: Bench) -> dict[str, float]:
    return _versus_vllm(bench, "long_vs_vllm")


def grpo_vs_trl(bench: Bench) -> dict[str, float]:
    compiled = _vllm_at_its_best(bench)[1]
    ours = _training("grpo, ours", bench.measure("ppo_ours:grpo"))
    plain = _training("grpo, TRL with transformers", bench.measure("grpo_trl:train", use_vllm=False))
    result = bench.measure("grpo_trl:train", in_vllm=True, use_vllm=True, compiled=compiled)
    colocated = _training("grpo, TRL with vLLM", result)
    say(f"    vLLM's log-probs differ from the trainer's by {result['logprob_gap']:.1e} a token")
    return {"grpo_vs_trl": min(plain["seconds"], colocated["seconds"]) / ours["seconds"]}


def limit(bench: Bench) -> dict[str, float]:
    step = bench.measure("sampling:decode_step", rows=64)
    say(f"decode step, 64 rows: {step['step_ms']:.0f} ms; its matrix products alone {step['products_ms']:.0f} ms")
    return {}


def scaling(bench: Bench) -> dict[str, float]:
    for prompts in (_ROWS // 8, _ROWS // 8 * 10):  # the first already fills the sampler's rows
        result = bench.measure("sampling:ours", prompts=prompts, rows=_ROWS, response_length=16)
        say(f"scaling, {prompts} problems, responses cut at 16 tokens: {_cost(result)}")
    return {}


def ppo(bench: Bench) -> dict[str, float]:
    def run(name: str, function: str, **options: Any) -> dict[str, float]:
        return _training(f"ppo, {name}", bench.measure(function, **options))

    shared = run("ours", "ppo_ours:ppo", separate_critic=False)
    separate = run("ours with a separate critic", "ppo_ours:ppo", separate_critic=True)
    theirs = run("TRL 1.12", "ppo_trl:train", in_peer=True, rows=16)
    return {
        "ppo": theirs["seconds"] / shared["seconds"],
        "ppo_separate_critic": theirs["seconds"] / separate["seconds"],
        "ppo_memory": theirs["peak_gib"] / shared["peak_gib"],
    }


def prm(bench: Bench) -> dict[str, float]:
    result = bench.measure("scoring:both", questions=300 if torch.cuda.is_available() else 12)
    say(
        f"prm, {result['solutions']} solutions: ours {result['ours']:.1f} s, prefixes {result['peer']:.1f} s with "
        f"{result['token_ratio']:.1f} times the tokens; scores differ by at most {result['largest_difference']:.1e}"
    )
    return {"prm": result["peer"] / result["ours"]}


def say(line: str) -> None:
    print(line, flush=True)


def _versus_vllm(bench: Bench, key: str) -> dict[str, float]:
    ours = _speed(f"{key}, ours", bench.measure("versus_vllm:ours", **_JOBS[key]))
    return {key: ours / _vllm_at_its_best(bench)[0][key]}


@cache
def _vllm_at_its_best(bench: Bench) -> tuple[dict[str, float], bool]:
    """Its speed at each job that was asked for, and whether it was compiled. The short responses decide that."""

    def speeds(keys: Collection[str], compiled: bool) -> dict[str, float]:
        jobs = {key: job for key, job in _JOBS.items() if key in keys}
        results = bench.measure("versus_vllm:theirs", in_vllm=True, jobs=jobs, compiled=compiled) if jobs else {}
        mode = "compiled" if compiled else "eager"
        return {key: _speed(f"{key}, vLLM {mode}", results[key] | {"peak_gib": results["peak_gib"]}) for key in jobs}

    short = "sampler_vs_vllm"
    eager, compiled = speeds([short], compiled=False), speeds([short, *bench.parts], compiled=True)
    if compiled[short] >= eager[short]:
        return compiled, True
    return eager | speeds(set(bench.parts) - {short}, compiled=False), False


@cache
def _vllm_libraries() -> str:
    """The allocator that vLLM asks for on a CPU, if it is installed, before whatever is preloaded already."""
    tcmalloc = find_library("tcmalloc_minimal")
    say(f"vLLM runs with {tcmalloc}" if tcmalloc else "vLLM runs without tcmalloc, which may make it faster")
    return f"{tcmalloc or ''} {os.environ.get('LD_PRELOAD', '')}".strip()


def _speed(name: str, result: dict[str, float]) -> float:
    rate = result["tokens"] / result["seconds"]
    say(f"{name}: {rate:.0f} useful tokens/s ({result['tokens']} tokens, {_cost(result)})")
    return rate


def _training(name: str, result: dict[str, Any]) -> dict[str, float]:
    say(f"{name}: {_cost(result)}, {result['response_tokens']:.0f} tokens a response")
    for phase, seconds in result.get("phases", {}).items():
        say(f"    {phase}: {seconds / result['seconds']:.0%}")
    return result


def _cost(result: dict[str, float]) -> str:
    return f"{result['seconds']:.1f} s, peak {result['peak_gib']:.2f} GiB"


def main() -> None:
    in_order = (parity, ppo, sampler, prm, sampler_vs_vllm, long_vs_vllm, grpo_vs_trl, limit, scaling)
    parts = {part.__name__: part for part in in_order}
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--peer", required=True, help="a Python with trl==1.12.0")
    parser.add_argument("--vllm", required=True, help="a Python with vLLM, and with the TRL that Stepward has")
    parser.add_argument("--data", type=Path, required=True, help="a folder with GSM8K's files")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    options = parser.parse_args()
    for name in ("train.jsonl", "example_model_solutions.jsonl"):
        if not (options.data / name).is_file():
            parser.error(
                f"{options.data / name} is missing. Clone github.com/openai/grade-school-math, and run "
                "`make bench GSM8K=CLONE/grade_school_math/data`."
            )
    has_kernels(torch.device("cpu"), torch.float32)  # compiles them, if this is their first use
    ratios: dict[str, float] = {}
    for name in options.only:
        ratios |= parts[name](Bench(options.data, options.peer, options.vllm, tuple(options.only)))
    say(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main()
