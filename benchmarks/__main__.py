"""Runs the benchmarks one after another. The last line printed is a JSON object of the ratios."""

import json
import os
import subprocess
import sys
from argparse import ArgumentParser
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

# `generate` is tried with each of these rows and caches, and the fastest counts.
if torch.cuda.is_available():
    _SAMPLER_PROMPTS, _ROWS, _GENERATE_SETTINGS = 64, 512, [(512, "dynamic"), (512, "compiled")]
else:
    _SAMPLER_PROMPTS, _ROWS, _GENERATE_SETTINGS = 8, 128, [(32, "static"), (16, "dynamic")]


@dataclass(frozen=True)
class Bench:
    data: Path
    peer: str  # the Python that has TRL 1.12

    def measure(self, function: str, in_peer: bool = False, **options: Any) -> dict[str, Any]:
        python = self.peer if in_peer else sys.executable
        command = [python, "-m", "benchmarks.worker", function, str(self.data), json.dumps(options)]
        quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "TRL_EXPERIMENTAL_SILENCE": "1"}
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | quiet, check=False)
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
    def speed(name: str, result: dict[str, float]) -> float:
        rate = result["tokens"] / result["seconds"]
        say(f"sampler, {name}: {rate:.0f} useful tokens/s ({result['tokens']} tokens, {_cost(result)})")
        return rate

    ours = speed("ours", bench.measure("sampling:ours", prompts=_SAMPLER_PROMPTS, rows=_ROWS))
    best = max(
        speed(
            f"generate, {rows} rows, {cache} cache",
            bench.measure("sampling:generate", prompts=_SAMPLER_PROMPTS, rows=rows, cache=cache),
        )
        for rows, cache in _GENERATE_SETTINGS
    )
    return {"sampler": ours / best}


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
        result = bench.measure(function, **options)
        say(f"ppo, {name}: {_cost(result)}, {result['response_tokens']:.0f} tokens a response")
        for phase, seconds in result.get("phases", {}).items():
            say(f"    {phase}: {seconds / result['seconds']:.0%}")
        return result

    shared = run("ours", "ppo_ours:train", separate_critic=False)
    separate = run("ours with a separate critic", "ppo_ours:train", separate_critic=True)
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


def _cost(result: dict[str, float]) -> str:
    return f"{result['seconds']:.1f} s, peak {result['peak_gib']:.2f} GiB"


def main() -> None:
    parts = {part.__name__: part for part in (parity, ppo, sampler, prm, limit, scaling)}
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--peer", required=True, help="a Python with trl==1.12.0")
    parser.add_argument("--data", type=Path, required=True, help="a folder with GSM8K's files")
    parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    options = parser.parse_args()
    for name in ("train.jsonl", "example_model_solutions.jsonl"):
        if not (options.data / name).is_file():
            parser.error(
                f"{options.data / name} is missing. Clone github.com/openai/grade-school-math, and run "
                "`make bench GSM8K=CLONE/grade_school_math/data`."
            )
    ratios: dict[str, float] = {}
    for name in options.only:
        ratios |= parts[name](Bench(options.data, options.peer))
    say(json.dumps({name: round(ratio, 2) for name, ratio in ratios.items()}))


if __name__ == "__main__":
    main()
