"""Accuracy with its uncertainty."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean


def accuracy_interval(scores: Sequence[float]) -> dict[str, float | None]:
    """Mean of per-problem scores in [0, 1], with its 95% Wilson interval. All None without scores.

    A score that averages several samples varies less than a single verdict does, so the interval is then
    on the wide side. scipy's Wilson interval takes whole counts only.
    """
    if not scores:
        return {"accuracy": None, "low": None, "high": None, "count": 0}
    mean, count = fmean(scores), len(scores)
    pull = NormalDist().inv_cdf(0.975) ** 2 / count
    centre = (mean + pull / 2) / (1 + pull)
    radius = math.sqrt(pull * mean * (1 - mean) + pull**2 / 4) / (1 + pull)
    low, high = max(0.0, min(mean, centre - radius)), min(1.0, max(mean, centre + radius))
    return {"accuracy": mean, "low": low, "high": high, "count": count}
