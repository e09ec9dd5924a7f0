"""Accuracy by strategy and budget, from one pool of samples for each problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from selection.strategies import Candidate, pick
from stepward.stats import accuracy_interval


@dataclass(frozen=True)
class Pool:
    """A problem's samples, in the random order of their seeds, which is what breaks ties."""

    candidates: tuple[Candidate, ...]
    is_correct: tuple[bool, ...]
    tokens: int  # generated for all of them


def compare(pools: Sequence[Pool], strategies: Sequence[str]) -> list[dict[str, Any]]:
    size = len(pools[0].candidates)
    tokens = fmean(pool.tokens for pool in pools) / size
    return [
        {
            "strategy": strategy,
            "n": n,
            **accuracy_interval([success(strategy, pool, n) for pool in pools]),
            "tokens": n * tokens,
        }
        for strategy in dict.fromkeys(strategies)
        for n in ([1] if strategy == "cot" else budgets(size))
    ]


def budgets(size: int) -> list[int]:
    """1, 2, 4 and so on, and the whole pool."""
    return sorted({2**power for power in range(size.bit_length())} | {size})


def success(strategy: str, pool: Pool, n: int) -> float:
    """The chance that a strategy is right with n samples, averaged over the pool's disjoint sets of n."""
    size = len(pool.candidates)
    if strategy == "oracle":
        return pass_at(n, sum(pool.is_correct), size)
    starts = range(0, size - n + 1, n)
    return fmean(pool.is_correct[at + pick(strategy, pool.candidates[at : at + n])] for at in starts)


def pass_at(n: int, right: int, size: int) -> float:
    """The unbiased estimate of pass@n (Chen et al. 2021, arXiv:2107.03374)."""
    return 1 - math.comb(size - right, n) / math.comb(size, n)
