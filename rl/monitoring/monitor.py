"""Monitoring a PPO run: each update's metrics, validation, the choice of the best checkpoint, and the alarms."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from rl.learning.experience import Experience, Rollouts
from rl.masked import AllReduce
from rl.monitoring.alarms import triggered_alarms
from rl.monitoring.credit_check import credit_metrics
from rl.monitoring.metrics import (
    importance_metrics,
    log_alarm,
    loss_metrics,
    rollout_metrics,
    sample_rows,
    token_credit,
)
from rl.monitoring.validation import policy_metrics, proof_metrics
from stepward.generation.generator import Sample
from stepward.records import Problem, Solution
from stepward.runtime.resume_cache import start_cached
from stepward.utils.files import write_json

if TYPE_CHECKING:
    from rl.trainer import PPOTrainer


class TrainingMonitor:
    """Builds each update's row of `metrics.jsonl`. It changes no weights, but an alarm may end the run."""

    def __init__(self, trainer: "PPOTrainer", all_reduce: AllReduce, eval_seed: int) -> None:
        self.trainer, self._all_reduce = trainer, all_reduce
        # Every evaluation uses this seed, so that two policies are compared on the same random numbers.
        self.eval_seed = eval_seed
        self.loss_sums: list[dict[str, Tensor]] = []  # one for each forward pass of this update
        self.unfiltered: list[Sample] = []  # everything that dynamic sampling drew for this update
        self._row: dict[str, Any] = {}  # measured, and not logged yet

    def solve_judged(self, problems: Sequence[Problem]) -> tuple[list[Problem], list[Solution]]:
        """The problems that the verifier can judge, and one sampled solution to each."""
        judged = [problem for problem in problems if self.trainer.generator.verifier.can_judge(problem)]
        return judged, [sample.solution for sample in self._sample(judged, 1)]

    def measure_start(self) -> dict[str, float]:
        """Measure the starting policy on the validation problems, and on those of the alarms' first window."""
        metrics: dict[str, float] = start_cached(("validation", self.trainer.eval_dataset), self.trainer.validate)
        if problems := self.trainer.schedule.first_window():
            metrics |= policy_metrics(self._sample(problems, self.trainer.config.num_generations))
        names = {name: f"start/{name}" for name in metrics} | {"validation/accuracy": "validation/start"}
        return {names[name]: value for name, value in metrics.items()}

    def measure_update(self, update: int, rollouts: Rollouts, experience: Experience, start: dict[str, float]) -> None:
        """Begin the update's row, which `finish_row` completes. Only the first update has `start` metrics."""
        trainer, all_reduce = self.trainer, self._all_reduce
        row: dict[str, Any] = {**start, "update": update + 1, "episode": (update + 1) * trainer.schedule.batch_size}
        row |= rollout_metrics(rollouts, experience, all_reduce) | loss_metrics(self.loss_sums, all_reduce)
        row |= credit_metrics(rollouts, experience, trainer.exact, trainer.config.num_generations, all_reduce)
        sampled = [sample.solution for sample in self.unfiltered or rollouts.samples]
        row |= proof_metrics(sampled, trainer.exact, all_reduce)
        if trainer.generator.has_own_weights:
            row |= importance_metrics(rollouts.predictions, trainer.config, all_reduce)
        if trainer.config.filter_groups:  # the kept groups would always look half right
            row |= policy_metrics(self.unfiltered, all_reduce)
            row["response/sampled"] = int(all_reduce(torch.tensor(len(self.unfiltered))))
        if trainer.schedule.shows_samples(update) and trainer.is_world_process_zero():
            row["samples"] = sample_rows(rollouts)
            credit = token_credit(rollouts, experience, trainer.generator.decode)
            write_json(Path(trainer.args.output_dir) / "credit.json", credit | {"update": update + 1})
        self._row, self.loss_sums = row, []

    def finish_row(self, logs: dict[str, Any]) -> dict[str, Any]:
        """Add the update's metrics and alarms to `Trainer`'s logs, and validation if a checkpoint is due."""
        if not self._row:
            return logs
        row, self._row, control = self._row | logs, {}, self.trainer.control
        if is_validated := control.should_save:
            row |= self._validate_checkpoint()
        row |= self._raise_alarms(row)
        if control.should_save and not is_validated:  # an alarm ends the run
            row |= self._validate_checkpoint()
        return row

    def _raise_alarms(self, row: dict[str, Any]) -> dict[str, Any]:
        """Log the alarms that are new with this update. One that `ppo.stop_on` names ends the run on a checkpoint."""
        trainer, known = self.trainer, {alarm.name for alarm in self.trainer.alarms}
        new = [alarm for alarm in triggered_alarms([*trainer.updates, row], trainer.config) if alarm.name not in known]
        for alarm in new:
            log_alarm(alarm)
        if any(trainer.config.stops_on(alarm.name) for alarm in new):
            trainer.control.should_save = trainer.control.should_training_stop = True
        return {"alarms": list(map(asdict, new))} if new else {}

    def _validate_checkpoint(self) -> dict[str, float]:
        metrics, state = self.trainer.validate(), self.trainer.state
        if metrics and metrics["validation/accuracy"] >= (state.best_metric or 0):  # a tie goes to the later one
            state.best_metric, state.best_global_step = metrics["validation/accuracy"], state.global_step
        return metrics

    def _sample(self, problems: Sequence[Problem], count: int) -> list[Sample]:
        with self.trainer.sampling():
            groups = self.trainer.generator.solve(problems, count, self.trainer.decoding, self.eval_seed)
        return [sample for group in groups for sample in group]
