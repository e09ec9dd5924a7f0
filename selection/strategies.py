"""The strategies that pick one of several candidates: self-consistency, best-of-N and the weighted vote."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from rewards.search.scored import ScoredSolution
from stepward.config.selection import Weights
from stepward.config.values import Aggregate
from stepward.verifiers import MATH, Verifier


@dataclass(frozen=True)
class Candidate:
    answer: str | None
    prm_score: float | None = None
    orm_score: float | None = None

    @classmethod
    def of(cls, scored: ScoredSolution, how: Aggregate) -> Self:
        return cls(scored.solution.answer, scored.prm_score(how), scored.orm_score)


@dataclass(frozen=True)
class PickRule:
    """A picking strategy, with the settings that it may read."""

    strategy: str
    aggregate: Aggregate = "mean"
    weighted_by: Weights = "prm"
    trust: float = 1.0  # in the calibrated vote, the power of a sample's PRM odds that is its weight


@dataclass(frozen=True)
class Picker:
    merits: Callable[[Sequence[Candidate], PickRule], Sequence[float]]  # the candidate with the highest is picked
    is_vote: bool = False  # it compares answers, so equal ones must be spelled alike


def pick(
    strategy: str,
    candidates: Sequence[Candidate],
    weighted_by: Weights = "prm",
    verifier: Verifier = MATH,
    trust: float = 1.0,
) -> int:
    """The index of the candidate that `cot`, `majority`, `orm`, `prm`, `weighted` or `calibrated` picks.

    A tie goes to the earliest, so the candidates should be in a random order, as samples are.
    In the calibrated vote a candidate weighs its PRM odds to the power of `trust`.
    """
    if strategy not in PICKERS:
        raise ValueError(f"There is no picking strategy {strategy!r}. Choose from {', '.join(PICKERS)}.")
    if not candidates:
        raise ValueError("There are no candidates to pick from. Give at least one.")
    if PICKERS[strategy].is_vote:
        answers = canonical_answers([candidate.answer for candidate in candidates], verifier)
        candidates = [replace(c, answer=answer) for c, answer in zip(candidates, answers, strict=True)]
    return pick_by_rule(PickRule(strategy, weighted_by=weighted_by, trust=trust), candidates)


def pick_by_rule(rule: PickRule, candidates: Sequence[Candidate]) -> int:
    """`pick`, where the answers are canonical already. A candidate with no answer never beats one that has one."""
    merits = PICKERS[rule.strategy].merits(candidates, rule)
    return max(range(len(candidates)), key=lambda i: (candidates[i].answer is not None, merits[i]))


def canonical_answers(answers: Sequence[str | None], verifier: Verifier = MATH) -> list[str | None]:
    """The answers, with equal ones all written as the first of them is."""
    spellings: dict[str, str] = {}
    distinct: list[str] = []
    for answer in dict.fromkeys(answer for answer in answers if answer is not None):
        spellings[answer] = next((other for other in distinct if verifier.same_answer(answer, other)), answer)
        if spellings[answer] == answer:
            distinct.append(answer)
    return [None if answer is None else spellings[answer] for answer in answers]


def tally(answers: Sequence[str | None], weights: Sequence[float]) -> list[float]:
    """For each of the canonical answers, the weight of all that give it. A missing answer has none."""
    totals: defaultdict[str | None, float] = defaultdict(float)
    for answer, weight in zip(answers, weights, strict=True):
        totals[answer] += 0 if answer is None else weight
    return [totals[answer] for answer in answers]


def _best_of_n(candidates: Sequence[Candidate], kind: str) -> list[float]:
    scores = [getattr(candidate, f"{kind}_score") for candidate in candidates]
    if None in scores:
        raise ValueError(f"This strategy needs a {kind}_score on every candidate.")
    return scores


def _weighted_vote(candidates: Sequence[Candidate], weights: Sequence[float]) -> list[float]:
    """Between tied answers the order decides. Of the candidates with the winning answer, the heaviest is picked."""
    answers = [candidate.answer for candidate in candidates]
    totals = tally(answers, weights)
    winner = answers[max(range(len(answers)), key=lambda i: (answers[i] is not None, totals[i]))]
    return [weight if answer == winner else -math.inf for answer, weight in zip(answers, weights, strict=True)]


def _odds_to_the_power(scores: Sequence[float], power: float) -> list[float]:
    """Relative to the highest, so that none overflows."""
    odds = [(score + 1e-6) / (1 - score + 1e-6) for score in scores]
    highest = max(odds)
    return [(ratio / highest) ** power for ratio in odds]


PICKERS = {
    "cot": Picker(lambda pool, rule: [0] * len(pool)),
    "majority": Picker(lambda pool, rule: _weighted_vote(pool, [1] * len(pool)), is_vote=True),
    "orm": Picker(lambda pool, rule: _best_of_n(pool, "orm")),
    "prm": Picker(lambda pool, rule: _best_of_n(pool, "prm")),
    "weighted": Picker(lambda pool, rule: _weighted_vote(pool, _best_of_n(pool, rule.weighted_by)), is_vote=True),
    "calibrated": Picker(
        lambda pool, rule: _weighted_vote(pool, _odds_to_the_power(_best_of_n(pool, "prm"), rule.trust)), is_vote=True
    ),
}
