"""95% intervals that cover both the choice of test problems and the luck of the seeds.

Each is an interval over the problems, widened by Student's interval over the seeds: their radii add in squares
(Banerjee 1961). Satterthwaite's pooled degrees of freedom would be narrower, but miss too often with few seeds.
One seed tells nothing of how seeds differ, so its interval covers the problems alone.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist, fmean
from typing import Any

import numpy as np

from stepward.utils.stats import accuracy_interval, mean_interval, paired_difference

Interval = dict[str, Any]


def accuracy_over_seeds(accuracies: Sequence[float], problems: int) -> Interval:
    """The mean of the seeds' accuracies. Its interval is never narrower than that of one run with this accuracy."""
    mean = fmean(accuracies)
    low, high = _widened(mean, accuracy_interval([mean] * problems), _seed_radius(accuracies))
    return {"accuracy": mean, "low": max(0.0, low), "high": min(1.0, high)}


def paired_over_seeds(verdicts: np.ndarray, others: np.ndarray) -> Interval:
    """How much more often `verdicts` are right than `others`. Both are [seeds, problems], of 0 and 1."""
    differences = verdicts.astype(float) - others
    by_seed, by_problem = differences.mean(1), differences.mean(0)
    seeds, problems = differences.shape
    # The noise of single answers is in both the problems' and the seeds' spread, and must count once.
    residuals = differences - by_seed[:, None] - by_problem + differences.mean()
    noise = (residuals**2).sum() / max(1, (seeds - 1) * (problems - 1)) / differences.size
    radius = math.sqrt(max(0, _seed_radius(by_seed.tolist()) ** 2 - NormalDist().inv_cdf(0.975) ** 2 * noise))
    over_problems = paired_difference(by_problem.tolist(), [0] * problems)
    return _difference(by_seed.tolist(), over_problems, radius) | {"paired": True}


def unpaired_over_seeds(accuracies: Sequence[float], others: Sequence[float], problems: tuple[int, int]) -> Interval:
    """The same from each seed's accuracy alone. The problems' part is Newcombe's, which is on the wide side."""
    by_seed = [accuracy - other for accuracy, other in zip(accuracies, others, strict=True)]
    first = accuracy_over_seeds([fmean(accuracies)], problems[0])
    second = accuracy_over_seeds([fmean(others)], problems[1])
    over_problems = {
        "low": fmean(by_seed) - math.hypot(first["accuracy"] - first["low"], second["high"] - second["accuracy"]),
        "high": fmean(by_seed) + math.hypot(first["high"] - first["accuracy"], second["accuracy"] - second["low"]),
    }
    return _difference(by_seed, over_problems, _seed_radius(by_seed)) | {"paired": False}


def _difference(by_seed: Sequence[float], over_problems: Mapping[str, Any], seed_radius: float) -> Interval:
    low, high = _widened(mean := fmean(by_seed), over_problems, seed_radius)
    return {"difference": mean, "low": max(-1.0, low), "high": min(1.0, high), "differences": list(by_seed)}


def _widened(mean: float, interval: Mapping[str, Any], radius: float) -> tuple[float, float]:
    return mean - math.hypot(mean - interval["low"], radius), mean + math.hypot(interval["high"] - mean, radius)


def _seed_radius(values: Sequence[float]) -> float:
    mean, _, high = mean_interval(values)
    return 0.0 if high is None else high - mean
