"""What training and `evaluate` found."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.terminal import figure, figures, table


def show(results: Mapping[str, Any]) -> Iterator[str | Table]:
    for kind in ("prm", "orm"):
        if f"train_{kind}" in results:
            yield figures(f"train-{kind}", results[f"train_{kind}"])
    if "prm" in results:
        columns = ["accuracy", "precision", "recall", "f1", "roc_auc", "positive_rate", "count"]
        rows = [[kind.upper(), *(figure(results[kind][c]) for c in columns)] for kind in ("prm", "orm")]
        yield table("Reward models on held-out problems", ["", *columns], rows)
