"""Each strategy picks one candidate. One with no answer never beats one that has an answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from stepward.answers import same_answer


@dataclass(frozen=True)
class Candidate:
    answer: str | None
    prm_score: float | None = None
    orm_score: float | None = None


def pick(strategy: str, candidates: Sequence[Candidate]) -> int:
    """The index of the candidate that `cot`, `majority`, `orm` or `prm` picks. A tie goes to the earliest."""
    if strategy not in _MERITS:
        raise ValueError(f"There is no strategy {strategy!r}. Choose from {', '.join(_MERITS)}.")
    merits = _MERITS[strategy](candidates)
    if None in merits:
        raise ValueError(f"The {strategy} strategy needs a {strategy}_score on every candidate.")
    return max(range(len(candidates)), key=lambda i: (candidates[i].answer is not None, merits[i]))


def votes(candidates: Sequence[Candidate]) -> list[int]:
    """For each candidate, how many give its answer, in whatever way they write it."""
    camps: list[str] = []
    sides = []
    for answer in (candidate.answer for candidate in candidates):
        camp = None if answer is None else next((camp for camp in camps if _same(answer, camp)), answer)
        if camp is not None and camp not in camps:
            camps.append(camp)
        sides.append(camp)
    return [0 if side is None else sides.count(side) for side in sides]


_same = lru_cache(maxsize=4096)(same_answer)

_MERITS: dict[str, Callable[[Sequence[Candidate]], Sequence[float | None]]] = {
    "cot": lambda candidates: [0] * len(candidates),
    "majority": votes,
    "orm": lambda candidates: [candidate.orm_score for candidate in candidates],
    "prm": lambda candidates: [candidate.prm_score for candidate in candidates],
}
