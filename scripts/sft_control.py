"""The control of a PPO run: more SFT of the same starting model, on worked solutions of any length.

python scripts/sft_control.py PPO_RUN FOLDER STEPS
python scripts/write_results.py FOLDER logic_rewards "more SFT"

FOLDER gets verdicts as a PPO run's, with the control in the place of the last checkpoint. It answers the same test
problems with the same random numbers.
"""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rl.monitoring.evaluation import PolicyAnswers, verdict_rows
from rl.stage import build_trainer
from stepward import load_config
from stepward.pipeline.runner import run_stages
from stepward.records import Problem
from stepward.run import Run


def control(source: Path, folder: Path, steps: int) -> None:
    flags = ["--model.model_name_or_path", str(source / "warmup"), "--warmup.max_steps", str(steps)]
    flags += ["--warmup.max_worked_steps", "null", "--reward.prm_weight", "0", "--reward.orm_weight", "0"]
    run = Run(load_config(source / "config.yaml", [*flags, "--reward.checker_weight", "1"]), folder)
    run_stages(run, ["warmup"])
    trainer = build_trainer(run)

    def rows(problems: Sequence[Problem]) -> list[dict[str, Any]]:
        answers = PolicyAnswers.of(trainer.sampler, problems, "control")
        return verdict_rows(problems, dict.fromkeys(("after", "last"), answers), trainer.exact)

    more = [row for problems in run.problems.more_tests.values() for row in rows(problems)]
    for name, verdicts in {"ppo/verdicts.jsonl": rows(run.problems.test), "ppo/more_verdicts.jsonl": more}.items():
        pairs = zip(map(json.loads, (source / name).read_bytes().splitlines()), verdicts, strict=True)
        run.write(name, (old | new | {"valid_proofs": old["valid_proofs"] | new["valid_proofs"]} for old, new in pairs))


if __name__ == "__main__":
    control(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), int(sys.argv[3]))
