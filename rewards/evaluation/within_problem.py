"""The ROC-AUC within problems. Across problems, a model scores well just by knowing which of them are hard."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from stepward.data.repeats import question_key


def roc_auc_by_problem(rows: Iterable[tuple[str, float, float]]) -> dict[str, float]:
    """From (question, verdict, score), the ROC-AUC of each problem that has both a right and a wrong verdict."""
    scores: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for question, is_right, score in rows:
        scores[question_key(question)][bool(is_right)].append(score)
    return {
        problem: float(np.sign(np.subtract.outer(right, wrong)).mean() + 1) / 2
        for problem, (wrong, right) in scores.items()
        if right and wrong
    }
