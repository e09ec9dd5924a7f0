"""How far the calibrated vote trusts the PRM, fitted on validation problems.

A sample's vote weighs its PRM odds to the power of `trust`. At 0 that is majority vote, and it nears best-of-N as
`trust` grows.
"""

import math
from collections.abc import Sequence
from statistics import fmean, pstdev

from selection.pool import Pool
from selection.strategies import PickRule
from stepward.config.values import Aggregate

TRUSTS = (0.0, *(2.0**power for power in range(-4, 5)))


def fit_trust(pools: Sequence[Pool], n: int, how: Aggregate) -> float:
    """The lowest trust whose accuracy with n samples is within one standard error of the best.

    So the vote leaves the plain one only as far as the problems give reason to.
    """
    rules = {trust: PickRule("calibrated", how, trust=trust) for trust in TRUSTS}
    successes = {trust: [pool.success(rule, n) for pool in pools] for trust, rule in rules.items()}
    best = max(successes.values(), key=fmean)

    def is_near_best(trust: float) -> bool:
        losses = [most - success for most, success in zip(best, successes[trust], strict=True)]
        return fmean(losses) <= pstdev(losses) / math.sqrt(len(losses))

    return next(filter(is_near_best, TRUSTS))
