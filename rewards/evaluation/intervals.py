"""95% intervals by resampling whole problems, since the labels of one problem are not independent."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rewards.calibration import Array
from stepward.data.repeats import question_key

_RESAMPLES = 1000
Metrics = Callable[[Array], dict[str, float]]  # from how often each item counts; NaN where undefined


def bootstrap_intervals(figures: Metrics, questions: Iterable[str], seed: int) -> dict[str, list[float]]:
    """Percentile intervals. `questions` has each item's problem. A figure that is mostly undefined has none."""
    keys, problems = np.unique([question_key(question) for question in questions], return_inverse=True)
    if len(keys) < 2:
        return {}
    rng, chances = np.random.default_rng(seed), np.full(len(keys), 1 / len(keys))
    with np.errstate(invalid="ignore", divide="ignore"):
        draws = [figures(rng.multinomial(len(keys), chances)[problems].astype(float)) for _ in range(_RESAMPLES)]
    values = {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
    return {
        name: np.nanquantile(resampled, [0.025, 0.975]).tolist()
        for name, resampled in values.items()
        if np.isnan(resampled).mean() < 0.5
    }


def weighted_metrics(verdicts: Sequence[float], scores: Sequence[float], threshold: float) -> Metrics:
    """scikit-learn's metrics with `sample_weight`. Sorting only once makes a thousand calls affordable."""
    is_right, passes = np.array(verdicts, dtype=bool), np.greater_equal(scores, threshold)
    cells, ranks = 2 * is_right + passes, np.unique(scores, return_inverse=True)[1]

    def figures(weights: Array) -> dict[str, float]:
        true_negatives, false_positives, false_negatives, true_positives = np.bincount(cells, weights, minlength=4)
        right, wrong = np.bincount(ranks, weights * is_right), np.bincount(ranks, weights * ~is_right)
        return {
            "accuracy": (true_positives + true_negatives) / weights.sum(),
            "precision": true_positives / (true_positives + false_positives),
            "recall": true_positives / (true_positives + false_negatives),
            "f1": 2 * true_positives / (2 * true_positives + false_positives + false_negatives),
            "roc_auc": right @ (wrong.cumsum() - wrong / 2) / (right.sum() * wrong.sum()),
            "balanced_accuracy": (true_positives / right.sum() + true_negatives / wrong.sum()) / 2,
        }

    return figures
