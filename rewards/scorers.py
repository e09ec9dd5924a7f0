"""What selection and PPO need of a reward model. Scorers read text, so they may have any tokenizer."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Protocol

from rewards.scoring_config import DEFAULT_THRESHOLD
from stepward.config.values import Aggregate


class StepScorer(Protocol):
    def score(self, questions: Sequence[str], solutions: Sequence[Sequence[str]]) -> list[list[float]]:
        """For each solution, the probability that each of its steps is right."""


class OutcomeScorer(Protocol):
    def score(self, questions: Sequence[str], solutions: Sequence[Sequence[str]]) -> list[float]:
        """For each solution, the probability that its answer is right."""


_AGGREGATES: dict[Aggregate, Callable[[Sequence[float]], float]] = {
    "mean": fmean,
    "min": min,
    "product": math.prod,
    "last": lambda scores: scores[-1],
}


def aggregate(step_scores: Sequence[float], how: Aggregate = "mean") -> float:
    """A solution's score from those of its steps. No steps score 0."""
    return _AGGREGATES[how](step_scores) if step_scores else 0.0


def threshold_of(prm: StepScorer | None) -> float:
    """The score below which a PRM rejects a step."""
    return getattr(prm, "threshold", DEFAULT_THRESHOLD)
