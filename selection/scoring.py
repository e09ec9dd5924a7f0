"""Calling a reward model, which may be ours, a published one, or any `StepScorer` or `OutcomeScorer`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from rewards.lengths import score_what_fits
from rewards.models import RewardModel
from rewards.scorers import OutcomeScorer, StepScorer
from stepward.errors import InputError
from stepward.records import Solution
from stepward.runtime.resume_cache import resume_cached_scores


def score_solutions(
    kind: str, scorer: StepScorer | OutcomeScorer | None, solutions: Sequence[Solution], desc: str | None
) -> list[Any]:
    """For each solution, the step scores of a "prm" or the score of an "orm", or None if there is no scorer."""
    if scorer is None:
        return [None] * len(solutions)

    def score(part: Sequence[Solution], title: str | None) -> list[Any]:
        scores, _ = score_what_fits(scorer, part, title)
        shapes = [(len(s.steps),) if kind == "prm" else () for s in part]
        rows = [np.asarray(row, dtype=float) for row in scores]
        if [row.shape for row in rows] != shapes or not all(((row >= 0) & (row <= 1)).all() for row in rows):
            raise InputError(
                f"{type(scorer).__name__}.score must return a probability from 0 to 1 for each "
                f"{'step of each ' if kind == 'prm' else ''}solution, and it returned {str(scores)[:100]}."
            )
        return [row.tolist() for row in rows]

    return resume_cached_scores(kind, score, solutions, desc and f"{desc}: {kind}")


def tokens_read(scorer: StepScorer | OutcomeScorer | None, solutions: Sequence[Solution]) -> list[int]:
    """The length of a reward model's input for each solution. A user's own scorer does not tell, and counts 0."""
    if not isinstance(scorer, RewardModel):
        return [0] * len(solutions)
    inputs = scorer.passes([s.question for s in solutions], [s.steps for s in solutions])
    return [sum(len(item.tokens) for item in passes) for passes in inputs]
