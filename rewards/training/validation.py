"""Validation of a reward model, which chooses the checkpoint, its calibration and its threshold."""

import json
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from transformers import TrainerCallback, TrainerControl, TrainerState

from rewards.calibration import Array, best_threshold, cross_entropy, fit_calibration
from rewards.models import RewardModel
from rewards.scoring_config import Calibration
from rewards.training.examples import ExampleGroup, targets_of, verdicts_of
from stepward.runtime.devices import autocast, map_across_ranks
from stepward.training.common import copy_trainable
from stepward.utils.files import write_json

MIN_LABELS_PER_CLASS = 5
_LEAK_MARGIN = 0.1


@dataclass(frozen=True)
class ValidationResult:
    """A checkpoint's validation metrics. All but `leak` come from the real labels alone."""

    step: int
    loss: float  # after calibration, so that neither class weights nor overconfidence decide
    roc_auc: float
    calibration: Calibration
    threshold: float
    leak: float | None  # the pass rate of synthetic negatives, divided by that of real right labels

    def beats(self, other: "ValidationResult", synthetic_count: int) -> bool:
        """The loss decides, unless one of the two lets clearly more synthetic negatives pass."""
        gap = 0.0 if self.leak is None or other.leak is None else other.leak - self.leak
        if synthetic_count and abs(gap) > _LEAK_MARGIN + synthetic_count**-0.5:  # the second part is room for chance
            return gap > 0
        return self.loss <= other.loss


def validate(
    step: int,
    real: Array,
    labels: Array,
    verdicts: Array,
    synthetic: Array,
    bias: float,
    threshold: float | None = None,
) -> ValidationResult:
    """Calibrate on the log-odds of the real labels, and measure. A threshold is fitted unless one is given."""
    calibration, is_right = fit_calibration(real, labels, bias), verdicts.astype(bool)
    scores, synthetic_scores = expit(calibration(real)), expit(calibration(synthetic))
    threshold = best_threshold(scores, verdicts) if threshold is None else threshold
    leak = None
    if len(synthetic):
        synthetic_passed, right_passed = np.mean(synthetic_scores >= threshold), np.mean(scores[is_right] >= threshold)
        leak = float(synthetic_passed / right_passed) if synthetic_passed < right_passed else 1.0
    loss = cross_entropy(calibration(real), labels)
    return ValidationResult(step, loss, float(roc_auc_score(is_right, real)), calibration, threshold, leak)


def can_validate(groups: Sequence[ExampleGroup]) -> bool:
    verdicts = verdicts_of(groups)
    return min(verdicts.count(1), verdicts.count(0)) >= MIN_LABELS_PER_CLASS


class BestCheckpoint(TrainerCallback):
    """Validates every so many steps, and ends training on the best weights. Their one copy is in main memory."""

    def __init__(
        self,
        model: RewardModel,
        groups: Sequence[ExampleGroup],
        every: float,
        dtype: torch.dtype,
        bias: float = 0.0,
        threshold: float | None = None,
    ) -> None:
        self.model, self.examples = model, list(chain(*groups))
        self.every, self.dtype, self.bias, self.threshold = every, dtype, bias, threshold
        self.labels, self.verdicts = np.array(targets_of(groups)), np.array(verdicts_of(groups))
        self.is_synthetic = np.array([example.is_synthetic for example in self.examples for _ in example.targets])
        self.history: list[ValidationResult] = []
        self.best: ValidationResult | None = None
        self._best_weights: dict[str, torch.Tensor] = {}
        self.gathered_parameters: Callable[..., AbstractContextManager[object]] = lambda modify=False: nullcontext()

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        step, last = state.global_step, state.max_steps
        if step < last and step % int(self.every if self.every >= 1 else np.ceil(self.every * last)):
            return
        with self.gathered_parameters():
            self._consider(self._validate(step))
            if self.best is self.history[-1]:
                self._best_weights = copy_trainable(self.model.model) if step < last else {}  # the last need no copy

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self.best is not self.history[-1]:
            with self.gathered_parameters(modify=True):
                self.model.model.load_state_dict(self._best_weights, strict=False)

    def save(self, folder: Path) -> None:
        write_json(folder / "checks.json", list(map(asdict, self.history)))
        save_file(self._best_weights, folder / "best.safetensors")

    def load(self, folder: Path) -> None:
        for row in json.loads((folder / "checks.json").read_bytes()):
            self._consider(ValidationResult(**row | {"calibration": Calibration(**row["calibration"])}))
        self._best_weights = {name: weight.clone() for name, weight in load_file(folder / "best.safetensors").items()}

    def _consider(self, found: ValidationResult) -> None:
        self.history.append(found)
        if self.best is None or found.beats(self.best, int(self.is_synthetic.sum())):
            self.best = found

    def _validate(self, step: int) -> ValidationResult:
        with autocast(self.model.model.device, self.dtype):
            log_odds = np.concatenate(map_across_ranks(self.model.log_odds, self.examples))
        if not np.isfinite(log_odds).all():
            raise FloatingPointError(f"The scores of the {self.model.kind.upper()} diverged. Lower its learning_rate.")
        real, synthetic = log_odds[~self.is_synthetic], log_odds[self.is_synthetic]
        return validate(step, real, self.labels, self.verdicts, synthetic, self.bias, self.threshold)
