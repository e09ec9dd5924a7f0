"""A problem's pool of samples, from which every picking strategy picks at every budget."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from rewards.search.scored import ScoredSolution
from selection.strategies import Candidate, PickRule, canonical_answers, pick_by_rule
from stepward.verifiers import MATH, Verifier


@dataclass(frozen=True)
class Pool:
    """A problem's samples, in the random order of their seeds, which is what breaks ties."""

    samples: tuple[ScoredSolution, ...]
    verifier: Verifier = MATH

    @cached_property
    def answers(self) -> list[str | None]:
        """Made canonical once, since comparing two answers may take symbolic algebra."""
        return canonical_answers([sample.solution.answer for sample in self.samples], self.verifier)

    def picks(self, rule: PickRule, n: int) -> list[int]:
        """The index of the pick from each set of n. The sets go round the pool until each sample is used as often."""
        candidates = [
            replace(Candidate.of(sample, rule.aggregate), answer=answer)
            for sample, answer in zip(self.samples, self.answers, strict=True)
        ]
        size = len(candidates)
        sets = ([at % size for at in range(start, start + n)] for start in range(0, math.lcm(size, n), n))
        return [rows[pick_by_rule(rule, [candidates[row] for row in rows])] for rows in sets]

    def success(self, rule: PickRule, n: int) -> float:
        """The chance of a right answer with n samples."""
        is_correct = [bool(sample.solution.is_correct) for sample in self.samples]
        if rule.strategy == "oracle":
            return pass_at_k(len(is_correct), sum(is_correct), n)
        return fmean(is_correct[index] for index in self.picks(rule, n))


def pass_at_k(samples: int, right: int, k: int) -> float:
    """The chance that k of the samples hold a right one, without bias (Chen et al. 2021, arXiv:2107.03374)."""
    return 1 - math.comb(samples - right, k) / math.comb(samples, k)


def budgets(size: int) -> list[int]:
    """1, 2, 4 and so on, and the whole pool."""
    return sorted({2**power for power in range(size.bit_length())} | {size})


def search_budgets(largest: int) -> list[int]:
    """As `budgets`, without 1: there a search has no choice, and is `cot`."""
    return budgets(largest)[1:] or [1]
