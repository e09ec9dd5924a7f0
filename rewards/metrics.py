"""How well scores match labels."""

import math
from collections.abc import Sequence

from sklearn.metrics import accuracy_score, precision_recall_fscore_support, roc_auc_score

THRESHOLD = 0.5  # a score or a soft label from here up means "right"


def classification_metrics(labels: Sequence[float], scores: Sequence[float]) -> dict[str, float | None]:
    """The reference study's table, with the class balance. A figure that is undefined is None."""
    truth = [int(label >= THRESHOLD) for label in labels]
    figures = dict.fromkeys(("accuracy", "precision", "recall", "f1", "roc_auc", "positive_rate"), math.nan)
    if truth:
        verdicts = [int(score >= THRESHOLD) for score in scores]
        figures["precision"], figures["recall"], figures["f1"], _ = precision_recall_fscore_support(
            truth, verdicts, average="binary", zero_division=math.nan
        )
        figures |= {"accuracy": accuracy_score(truth, verdicts), "positive_rate": sum(truth) / len(truth)}
    if len(set(truth)) == 2:
        figures["roc_auc"] = roc_auc_score(truth, scores)
    return {name: None if math.isnan(x) else float(x) for name, x in figures.items()} | {"count": len(truth)}
