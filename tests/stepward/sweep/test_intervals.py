import numpy as np
import pytest
from scipy.special import expit

from stepward.sweep.intervals import accuracy_over_seeds, paired_over_seeds, unpaired_over_seeds
from stepward.utils.stats import accuracy_interval, paired_difference


def sweeps(seeds, problems, luck, count=600):
    """Verdicts [2, seeds, problems] of a cell and its baseline, and their true accuracies.

    Problems differ in difficulty and in what the cell does for them, and each run has its own `luck`, all in logits.
    """
    rng = np.random.default_rng(0)

    def chances(*shape):
        sweeps, seeds, problems = shape
        difficulty = rng.normal(0, 1.5, (sweeps, 1, 1, problems)) + rng.normal(0, 1, (sweeps, 2, 1, problems))
        return expit(difficulty + rng.normal(0, luck, (sweeps, 2, seeds, 1)) + np.array([0.6, 0])[:, None, None])

    drawn = chances(count, seeds, problems)
    return rng.random(drawn.shape) < drawn, chances(400_000, 1, 1).mean((0, 2, 3))


def coverage(intervals, truth):
    return np.mean([found["low"] <= truth <= found["high"] for found in intervals])


@pytest.mark.parametrize(
    ("seeds", "problems", "luck"),
    [(1, 200, 0), (2, 200, 0.15), (2, 200, 0.6), (3, 20, 0), (3, 200, 0.3), (5, 500, 0.6), (10, 100, 0.15)],
)
def test_the_intervals_hold_the_truth_95_times_in_100(seeds, problems, luck):
    drawn, (accuracy, baseline) = sweeps(seeds, problems, luck)
    means = drawn.mean(3).tolist()
    assert coverage([paired_over_seeds(*sweep) for sweep in drawn], accuracy - baseline) > 0.93
    assert coverage([unpaired_over_seeds(*sweep, (problems, problems)) for sweep in means], accuracy - baseline) > 0.93
    assert coverage([accuracy_over_seeds(cell, problems) for cell, _ in means], accuracy) > 0.93


def test_one_seed_cannot_cover_the_luck_of_seeds():
    """So the tables and the headline say that they rest on one."""
    drawn, (accuracy, baseline) = sweeps(1, 200, 0.3)
    assert coverage([paired_over_seeds(*sweep) for sweep in drawn], accuracy - baseline) < 0.8


def test_the_problems_alone_would_miss_and_the_whole_interval_is_not_much_wider_than_it_must_be():
    drawn, (accuracy, baseline) = sweeps(5, 200, 0.4)
    assert coverage([paired_difference(*sweep.mean(1).tolist()) for sweep in drawn], accuracy - baseline) < 0.8
    found = [paired_over_seeds(*sweep) for sweep in drawn]
    narrowest = 2 * 1.96 * np.std([interval["difference"] for interval in found])  # if the variances were known
    assert np.mean([interval["high"] - interval["low"] for interval in found]) < 1.4 * narrowest


@pytest.mark.parametrize("seeds", [1, 3])
def test_seeds_that_agree_leave_the_interval_of_one_run(seeds):
    cell, baseline = [1, 1, 0, 1, 0, 1], [1, 0, 0, 0, 1, 0]
    found = paired_over_seeds(np.array([cell] * seeds, bool), np.array([baseline] * seeds, bool))
    expected = paired_difference(cell, baseline)
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert accuracy_over_seeds([4 / 6] * seeds, 6) | {"count": 6} == pytest.approx(accuracy_interval(cell))
