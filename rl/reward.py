"""What a solution earns, by step and at its end. This works on text; `credit` puts it on tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rewards.scorers import OutcomeScorer, StepScorer
from rl import shaping
from stepward.config import RewardConfig
from stepward.errors import InputError
from stepward.records import Solution


@dataclass(frozen=True)
class Earnings:
    """The parts of a batch's reward, weighted. A response with no steps counts as one step that scores 0."""

    step_scores: Tensor  # [B, S] the PRM's probabilities, or zeros without a PRM
    is_step: Tensor  # [B, S]
    prm: Tensor  # [B, S]
    orm: Tensor  # [B]
    checker: Tensor  # [B]
    no_answer: Tensor  # [B]

    @property
    def total(self) -> Tensor:
        return self.prm.sum(1) + self.orm + self.checker + self.no_answer


@dataclass(frozen=True)
class Reward:
    """The mix of PRM, ORM and answer checker. A model whose weight is 0 is never called, and may be None."""

    config: RewardConfig
    prm: StepScorer | None = None
    orm: OutcomeScorer | None = None

    def __post_init__(self) -> None:
        for kind in ("prm", "orm"):
            if getattr(self.config, f"{kind}_weight") and getattr(self, kind) is None:
                raise InputError(f"reward.{kind}_weight is above 0. Pass a {kind}, or set the weight to 0.")

    def __call__(self, solutions: Sequence[Solution]) -> Earnings:
        rows = [torch.tensor(scores or [0.0], dtype=torch.float32) for scores in self._step_scores(solutions)]
        scores = pad_sequence(rows, batch_first=True)
        is_step = torch.arange(scores.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
        is_right = torch.tensor([bool(s.is_correct) and self._has_outcome(s) for s in solutions])
        gave_up = torch.tensor([s.answer is None and not s.truncated for s in solutions])
        return Earnings(
            scores,
            is_step,
            prm=self.config.prm_weight * self._shape(scores, is_step, solutions),
            orm=self.config.orm_weight * self._outcome_scores(solutions),
            checker=self.config.checker_weight * is_right.float(),
            no_answer=-self.config.no_answer_penalty * gave_up.float(),
        )

    def _step_scores(self, solutions: Sequence[Solution]) -> list[list[float]]:
        if self.prm is None or not self.config.prm_weight:
            return [[0.0] * len(solution.steps) for solution in solutions]
        scores = self.prm.score([s.question for s in solutions], [s.steps for s in solutions])
        if [len(own) for own in scores] != [len(solution.steps) for solution in solutions]:
            raise ValueError("The PRM must give one score for each step of each solution.")
        return scores

    def _shape(self, scores: Tensor, is_step: Tensor, solutions: Sequence[Solution]) -> Tensor:
        if self.config.shaping == "raw":
            return shaping.raw(scores, is_step)
        if self.config.clip_threshold is not None:
            return shaping.clip(scores, is_step, self.config.clip_threshold)
        numbers = {solution.question: number for number, solution in enumerate(solutions)}
        problems = torch.tensor([numbers[solution.question] for solution in solutions])
        return shaping.clip(scores, is_step, shaping.problem_means(scores, is_step, problems))

    def _outcome_scores(self, solutions: Sequence[Solution]) -> Tensor:
        scores = torch.zeros(len(solutions))
        rows = [row for row, solution in enumerate(solutions) if self._has_outcome(solution)]
        if self.orm is not None and self.config.orm_weight and rows:
            questions, steps = [solutions[row].question for row in rows], [solutions[row].steps for row in rows]
            scores[rows] = scores.new_tensor(self.orm.score(questions, steps))
        return scores

    def _has_outcome(self, solution: Solution) -> bool:
        """Where no answer is stated, none can be right, whatever the ORM makes of the text."""
        return solution.answer is not None and (not solution.truncated or self.config.truncated == "score")
