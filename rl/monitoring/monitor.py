"""Measuring a PPO run. The monitor leaves the trainer alone: it returns metrics, and the trainer acts on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from rewards.labellers.exact import ExactLabeller
from rl.learning.experience import Experience, Rollouts
from rl.masked import AllReduce
from rl.monitoring.credit_check import credit_metrics
from rl.monitoring.metrics import (
    importance_metrics,
    loss_metrics,
    policy_metrics,
    rollout_metrics,
    sample_rows,
    token_credit,
)
from rl.monitoring.tree_metrics import shown_tree, tree_metrics
from rl.monitoring.validation import proof_metrics, validation_metrics
from rl.rollouts.sampler import PolicySampler
from rl.rollouts.schedule import BatchSchedule
from stepward.records import Problem
from stepward.runtime.devices import distributed_state
from stepward.runtime.resume_cache import start_cached
from stepward.utils.files import write_json
from stepward.utils.metric_names import start_name


@dataclass(frozen=True)
class TrainingMonitor:
    sampler: PolicySampler
    schedule: BatchSchedule
    validation_problems: Sequence[Problem]
    exact: ExactLabeller
    all_reduce: AllReduce
    folder: Path

    def validate(self) -> dict[str, float]:
        """The metrics that are logged with each checkpoint."""
        problems, solutions = self.sampler.solve_judged(self.validation_problems)
        proofs = {f"validation/{name}": value for name, value in proof_metrics(solutions, self.exact).items()}
        return validation_metrics(problems, solutions) | proofs

    def measure_start(self) -> dict[str, float]:
        """The starting policy on the validation problems, and on those of the alarms' first window."""
        metrics: dict[str, float] = start_cached(("validation", self.validation_problems), self.validate)
        # A tree's paths are not like independent samples, so there the first window itself stands for the start.
        if self.schedule.config.rollouts != "tree" and (problems := self.schedule.first_window()):
            metrics |= policy_metrics(self.sampler.solve(problems, self.schedule.config.num_generations))
        return {start_name(name): value for name, value in metrics.items()}

    def measure_update(
        self, update: int, rollouts: Rollouts, experience: Experience, loss_sums: Sequence[Mapping[str, Tensor]]
    ) -> dict[str, Any]:
        """The update's row of `metrics.jsonl`. `loss_sums` has the sums of each forward pass."""
        config, all_reduce, measured = self.schedule.config, self.all_reduce, rollouts.batch.measured
        row: dict[str, Any] = {"update": update + 1, "episode": (update + 1) * self.schedule.batch_size}
        row |= policy_metrics(measured, all_reduce) | rollout_metrics(rollouts, experience, all_reduce)
        row |= proof_metrics([sample.solution for sample in measured], self.exact, all_reduce)
        if forest := rollouts.batch.forest:
            row |= tree_metrics(forest, self.exact, all_reduce)
        else:
            row |= credit_metrics(rollouts, experience, self.exact, config.num_generations, all_reduce)
        row |= loss_metrics(loss_sums, all_reduce)
        row["tokens/generated"] = int(all_reduce(torch.tensor(rollouts.batch.generated_tokens)))
        if self.sampler.generator.has_own_weights:
            row |= importance_metrics(rollouts.predictions, config, all_reduce)
        if config.filter_groups:
            row["response/sampled"] = int(all_reduce(torch.tensor(len(measured))))
        if self.schedule.shows_samples(update) and distributed_state().is_main_process:
            row["samples"] = sample_rows(rollouts)
            if forest:
                name, shown = "tree.json", shown_tree(forest, forest.by_step(experience.advantages))
            else:
                name, shown = "credit.json", token_credit(rollouts, experience, self.sampler.generator.decode)
            write_json(self.folder / name, shown | {"update": update + 1})
        return row
