"""What a solution earns, by step and at its end. This works on text; `token_rewards` puts it on tokens."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rewards.lengths import score_what_fits, which_fit
from rewards.scorers import OutcomeScorer, StepScorer
from rl.masked import AllReduce, masked_variance, no_reduce
from rl.reward.shaping import SHAPINGS, StepScores
from stepward.config import RewardConfig
from stepward.config.checks import check_section
from stepward.errors import InputError
from stepward.records import Solution

StepFunction = Callable[[Solution], Sequence[float]]
OutcomeFunction = Callable[[Solution], float]

_MIN_STD = 0.1  # where all responses earn about the same, normalising would blow up noise


@dataclass(frozen=True)
class RewardComponents:
    """The parts of a batch's reward, weighted. A response with no steps counts as one step that scores 0."""

    step_scores: Tensor  # [B, S] the PRM's probabilities, or zeros without a PRM
    is_step: Tensor  # [B, S]
    outcome_scores: Tensor  # [B] the ORM's probabilities, or zeros without an ORM
    by_step: dict[str, Tensor]  # [B, S] each
    at_end: dict[str, Tensor]  # [B] each
    weights: dict[str, float]  # of "prm", "orm" and "checker", at this point of their schedules
    too_long: Tensor  # [B] for the PRM or the ORM, which then gives its lowest reward

    @property
    def total(self) -> Tensor:
        return torch.stack([*(part.sum(1) for part in self.by_step.values()), *self.at_end.values()]).sum(0)


@dataclass(frozen=True)
class Reward:
    """The mix of PRM, ORM and verifier. A model whose weight is 0 is never called, and may be None.

    `step_function` gives a solution a reward for each step, and `outcome_function` one for its end. Both are
    added as they are.
    """

    config: RewardConfig
    prm: StepScorer | None = None
    orm: OutcomeScorer | None = None
    step_function: StepFunction | None = None
    outcome_function: OutcomeFunction | None = None

    def __post_init__(self) -> None:
        check_section(self.config, "reward.")
        for kind in self.config.reward_models():
            if getattr(self, kind) is None:
                raise InputError(f"reward.{kind}_weight is above 0. Pass a {kind}, or set the weight to 0.")

    @property
    def has_step_rewards(self) -> bool:
        return bool(self.config.prm_weight) or self.step_function is not None

    def __call__(
        self,
        solutions: Sequence[Solution],
        progress: float = 0,
        all_reduce: AllReduce = no_reduce,
        step_scores: Sequence[Sequence[float]] | None = None,
    ) -> RewardComponents:
        """`progress` is how far the run has come, from 0 to 1. A search that has asked the PRM gives `step_scores`."""
        scores, is_step, too_long_for_prm = self._step_scores(solutions, step_scores)
        outcomes, too_long_for_orm = self._outcome_scores(solutions)
        verified = torch.tensor([float(s.is_correct or s.partial_credit) * self._has_outcome(s) for s in solutions])
        gave_up = torch.tensor([s.answer is None and not (s.truncated or s.is_correct) for s in solutions])

        weights = {
            kind: scheduled(getattr(self.config, f"{kind}_weight"), getattr(self.config, f"{kind}_schedule"), progress)
            for kind in ("prm", "orm", "checker")
        }

        def weighted(kind: str, part: Tensor) -> Tensor:
            return weights[kind] * (unit_std(part, all_reduce) if self.config.normalize else part)

        numbers = {solution.question: number for number, solution in enumerate(solutions)}
        problems = torch.tensor([numbers[solution.question] for solution in solutions])
        shaped = self._shaped(StepScores(scores, is_step, problems), too_long_for_prm)
        by_step = {"prm": weighted("prm", shaped)}
        at_end = {
            "orm": weighted("orm", outcomes),
            "checker": weighted("checker", verified),
            "no_answer": -self.config.no_answer_penalty * gave_up.float(),
        }
        if self.step_function is not None:
            rows = [self.step_function(solution) for solution in solutions]
            by_step["step_function"] = _finite(_by_step(rows, solutions, "reward.step_function")[0], "step_function")
        if self.outcome_function is not None:
            ends = [self.outcome_function(solution) for solution in solutions]
            if any(isinstance(end, Sequence) for end in ends):
                raise InputError("reward.outcome_function must give one number for a solution, and gave several.")
            at_end["outcome_function"] = _finite(_numbers(ends), "outcome_function")
        return RewardComponents(
            scores, is_step, outcomes, by_step, at_end, weights, too_long_for_prm | too_long_for_orm
        )

    def _step_scores(
        self, solutions: Sequence[Solution], known: Sequence[Sequence[float]] | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The scores, which are steps, and which solutions are too long and so score 0. -> [B, S] twice, [B]."""
        rows, too_long = [[0.0] * len(solution.steps) for solution in solutions], [False] * len(solutions)
        if self.prm is not None and self.config.prm_weight:
            if known:
                rows, too_long = list(map(list, known)), [not fit for fit in which_fit(self.prm, solutions)]
            else:
                rows, too_long = score_what_fits(self.prm, solutions)
        return *_by_step(rows, solutions, "The PRM"), torch.tensor(too_long)

    def _shaped(self, steps: StepScores, too_long: Tensor) -> Tensor:
        """A solution that is too long gets the least that any scores could have earned it. -> [B, S]."""
        shaping, unscored = SHAPINGS[self.config.shaping], too_long[:, None]
        if not too_long.any():
            return shaping(steps, self.config)
        # A threshold that is the mean of a problem's scores must not sink with these zeros, nor spare them.
        scored = shaping(steps._replace(is_step=steps.is_step & ~unscored), self.config)
        threshold = 1.0 if self.config.clip_threshold is None else self.config.clip_threshold
        return torch.where(unscored, shaping(steps, replace(self.config, clip_threshold=threshold)), scored)

    def _outcome_scores(self, solutions: Sequence[Solution]) -> tuple[Tensor, Tensor]:
        """The scores, and which solutions are too long and so score 0. -> [B], [B]."""
        scores, too_long = torch.zeros(len(solutions)), torch.zeros(len(solutions), dtype=torch.bool)
        rows = [row for row, solution in enumerate(solutions) if self._has_outcome(solution)]
        if self.orm is not None and self.config.orm_weight and rows:
            found, unscored = score_what_fits(self.orm, [solutions[row] for row in rows])
            scores[rows], too_long[rows] = scores.new_tensor(found), too_long.new_tensor(unscored)
        return scores, too_long

    def _has_outcome(self, solution: Solution) -> bool:
        """A response with no answer earns nothing from the ORM, unless the verifier passes it."""
        has_answer = solution.answer is not None or bool(solution.is_correct)
        return has_answer and (not solution.truncated or self.config.truncated == "score")


def scheduled(weight: float, factors: Sequence[float], progress: float) -> float:
    """The weight times its factors, which are spread evenly over the run and joined by straight lines."""
    return weight * float(np.interp(progress, np.linspace(0, 1, len(factors)), factors))


def unit_std(part: Tensor, all_reduce: AllReduce = no_reduce) -> Tensor:
    """A part of the reward, scaled so that its sums for each response have a standard deviation of 1. [B, ...].

    It is not centred: a constant added to each step would pay for more steps, or for fewer.
    """
    sums = part.reshape(len(part), -1).sum(1)
    std = masked_variance(sums, torch.ones_like(sums, dtype=torch.bool), lambda x: all_reduce(x).cpu()).sqrt()
    return part / std.clamp(min=_MIN_STD)


def _by_step(rows: Sequence[Sequence[float]], solutions: Sequence[Solution], source: str) -> tuple[Tensor, Tensor]:
    """A value for each step, and which are steps. -> [B, S], [B, S]."""
    if [len(row) if hasattr(row, "__len__") else None for row in rows] != [len(s.steps) for s in solutions]:
        raise InputError(f"{source} must give one score for each step of each solution, the answer line too.")
    tensors = [_numbers(row if len(row) else [0.0]) for row in rows]
    values = pad_sequence(tensors, batch_first=True)
    return values, torch.arange(values.shape[1]) < torch.tensor([len(row) for row in tensors])[:, None]


def _numbers(values: Sequence[float]) -> Tensor:
    return torch.tensor([math.nan if value is None else float(value) for value in values])


def _finite(rewards: Tensor, name: str) -> Tensor:
    if not rewards.isfinite().all():
        raise InputError(f"reward.{name} gave None, or a number that is not finite. Give 0 where it has no opinion.")
    return rewards
