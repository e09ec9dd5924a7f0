"""Calling a reward model, which may be ours, a published one, or any `StepScorer` or `OutcomeScorer`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from rewards.lengths import checked_scores
from rewards.models import RewardModel
from rewards.scorers import OutcomeScorer, StepScorer
from stepward.records import Solution
from stepward.runtime.resume_cache import resume_cached_scores


def score_solutions(
    kind: str, scorer: StepScorer | OutcomeScorer | None, solutions: Sequence[Solution], desc: str | None
) -> list[Any]:
    """For each solution, the step scores of a "prm" or the score of an "orm", or None if there is no scorer."""
    if scorer is None:
        return [None] * len(solutions)
    return resume_cached_scores(kind, partial(checked_scores, kind, scorer), solutions, desc and f"{desc}: {kind}")


def tokens_read(scorer: StepScorer | OutcomeScorer | None, solutions: Sequence[Solution]) -> list[int]:
    """The length of a reward model's input for each solution. A user's own scorer does not tell, and counts 0."""
    if not isinstance(scorer, RewardModel):
        return [0] * len(solutions)
    inputs = scorer.passes([s.question for s in solutions], [s.steps for s in solutions])
    return [sum(len(item.tokens) for item in passes) for passes in inputs]
