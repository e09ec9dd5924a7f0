"""Labelled solutions with a reward model's scores."""

from collections.abc import Sequence
from dataclasses import dataclass

from rewards.models import RewardModel
from stepward.records import LabelledSolution
from stepward.runtime.resume_cache import resume_cached_scores


@dataclass(frozen=True)
class Scored:
    solution: LabelledSolution
    targets: tuple[float | None, ...]  # one for each step, or one for the outcome
    scores: tuple[float, ...]

    @property
    def known(self) -> list[tuple[float, float, float]]:
        """(label, verdict, score) wherever there is a label."""
        rows = zip(self.targets, map(self.solution.verdict, self.targets), self.scores, strict=True)
        return [(label, verdict, score) for label, verdict, score in rows if label is not None and verdict is not None]


def score_groups(
    model: RewardModel, groups: Sequence[Sequence[LabelledSolution]], desc: str | None = None
) -> list[list[Scored]]:
    """Each group's solutions, without those that are too long. The processes share the work.

    All groups go in one call, ordered by question, so that a beginning which they share is computed once.
    """

    def score(part: Sequence[tuple[str, tuple[str, ...]]], title: str | None) -> list[list[float] | None]:
        encoded = model.passes([question for question, _ in part], [steps for _, steps in part])
        scores = iter(model.probabilities([passes for passes in encoded if model.fits(passes)], title))
        return [next(scores) if model.fits(passes) else None for passes in encoded]

    texts = sorted({(solution.question, solution.steps) for group in groups for solution in group})
    scores = resume_cached_scores(model.kind, score, texts, desc)
    found = {text: tuple(row) for text, row in zip(texts, scores, strict=True) if row is not None}
    return [
        [Scored(s, model.targets(s), found[s.question, s.steps]) for s in group if (s.question, s.steps) in found]
        for group in groups
    ]
