"""Two real PPO updates on a CPU, with each stage's peak resident memory beside what `stepward plan` computes.

python -m benchmarks.memory path/to/grade_school_math/data 3b|small RUN_FOLDER [--SECTION.KEY VALUE ...]
"""

import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import yaml

from rewards.labellers.arithmetic import arithmetic_labels
from stepward.config import FormatConfig
from stepward.config.loading import load_config
from stepward.generation.generator import read_solution
from stepward.memory.launches import Launch
from stepward.memory.plan import make_plan
from stepward.memory.setup import Setup, planned_device
from stepward.records import LabelledSolution, Problem
from stepward.utils.files import write_lines

_SOLVERS = ("6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification")
_BRIEFLY = {"max_steps": 4, "warmup_steps": 0, "per_device_train_batch_size": 3}
_WITH_CRITIC = {"advantages": "gae", "kl_coef": 0.05, "filter_groups": False}  # so that every part of the plan counts
_TWO_UPDATES = _WITH_CRITIC | {"total_episodes": 32, "episodes_per_update": 16, "num_generations": 4}
_REWARD_MODEL = {"model_name_or_path": "HuggingFaceTB/SmolLM2-1.7B-Instruct"} | _BRIEFLY
_CONFIGS: dict[str, dict[str, Any]] = {
    "small": {"extends": "small", "prm": _BRIEFLY, "orm": _BRIEFLY, "ppo": _TWO_UPDATES},
    "3b": {
        "extends": "paper",
        "precision": "bfloat16",
        "format": {
            "system_prompt": "/system_override Solve the problem in very short steps, one a line. "
            'End with a line that starts with "Answer:".',
            "examples": [
                {
                    "question": "A baker has 5 trays of 6 buns and sells 12. How many are left?",
                    "solution": "Buns: 5 * 6 = 30\nLeft: 30 - 12 = 18\nAnswer: 18",
                }
            ],
        },
        "sampling": {"response_length": 48, "temperature": 1.0},
        "prm": _REWARD_MODEL,
        "orm": _REWARD_MODEL,
        # One group an update. The warm-up would last longer than the run, and leave the policy as it was.
        "ppo": {
            "total_episodes": 16,
            "episodes_per_update": 8,
            "num_mini_batches": 1,
            "warmup_steps": 0,
            **_WITH_CRITIC,
            "alarm_window": 8,
        },
    },
}


def main(data: str, name: str, folder: str, *overrides: str) -> None:
    path = write_config(Path(data), name, Path(folder))
    plan = make_plan(Setup(load_config(path, overrides), Launch(), planned_device(Launch(), "cpu")))
    for stage in ("label", "train-prm", "train-orm", "ppo"):
        measured = measure(stage, "--config", str(path), "--run_dir", str(Path(folder, "run")), *overrides)
        print(json.dumps({"stage": stage, "planned_gib": plan["stages"][stage]["total"], **measured}), flush=True)


def write_config(data: Path, name: str, folder: Path) -> Path:
    """With its labels and problems. The 3B model gets the shortest problems, or it would take hours."""
    folder.mkdir(parents=True, exist_ok=True)
    train, test, labels, path = data / "train.jsonl", data / "test.jsonl", folder / "labels.jsonl", folder / "run.yaml"
    write_lines(labels, few_labels(data))
    if name == "3b":
        two_steps = (row for row in _rows(train) if row["answer"].count("\n") == 2)
        first, *others = sorted(two_steps, key=lambda row: len(row["question"] + row["answer"]))[:6]
        write_lines(train := folder / "train.jsonl", others)
        write_lines(test := folder / "test.jsonl", [first])
    made = {"off_topic": 0.3, "changed_number": 0.3, "repeated": 0, "empty": 0, "wrong_operation": 0}
    common = {
        "data": {"train": str(train), "test": str(test), "validation_limit": 1, "test_limit": 1},
        "label": {"labeller": "file", "file": str(labels), **made},
        "wandb": {"mode": "disabled"},
    }
    path.write_text(yaml.safe_dump(_CONFIGS[name] | common))
    return path


def few_labels(data: Path) -> list[LabelledSolution]:
    """Of GSM8K's example solutions, the five shortest with a false equation and the seven shortest right ones."""
    labelled = []
    for number, row in enumerate(_rows(data / "example_model_solutions.jsonl")):
        problem = Problem(str(number), row["question"], row["ground_truth"].split("A: ")[-1])
        for solver in _SOLVERS:
            text = re.sub("<<.*?>>", "", row[solver]["solution"]).replace("\nA: ", "\nAnswer: ")
            if len(problem.question + text) < 330:
                labelled.append(arithmetic_labels(read_solution(problem, text, FormatConfig())))
    labelled.sort(key=lambda solution: len(solution.question + solution.text))
    wrong = [solution for solution in labelled if 0.0 in solution.labels]
    right = [s for s in labelled if s.is_correct and 1.0 in s.labels and 0.0 not in s.labels]
    return wrong[:5] + right[:7]


def measure(*arguments: str) -> dict[str, float]:
    """Run a `stepward` command in a process of its own, with its output on standard error."""
    command, start = [sys.executable, "-m", "stepward", *arguments], time.monotonic()
    process = os.posix_spawn(sys.executable, command, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
    _, status, used = os.wait4(process, 0)
    if status:
        raise SystemExit(f"stepward {arguments[0]} failed.")
    return {
        "peak_gib": round(used.ru_maxrss / (1 << 20), 2),  # Linux counts it in KiB
        "seconds": round(time.monotonic() - start),
        "cpu_seconds": round(used.ru_utime + used.ru_stime),
    }


def _rows(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


if __name__ == "__main__":
    if len(sys.argv) < 4 or sys.argv[2] not in _CONFIGS:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
