"""What training and `evaluate` found."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.utils.terminal import figure, figures, percent, table

Figures = Mapping[str, Any]

_ROWS = {
    "accuracy": "accuracy",
    "majority_baseline": "  of the larger class alone",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "roc_auc": "ROC-AUC",
    "roc_auc_within_problems": "  within a problem",
    "calibration_error": "calibration error",
    "threshold": "threshold",
    "positive_rate": "share of right labels",
    "count": "labels",
    "problems": "problems",
}


def show(results: Figures) -> Iterator[str | Table]:
    for kind in ("prm", "orm"):
        if trained := results.get(f"train_{kind}"):
            yield figures(f"train-{kind}", {name: value for name, value in trained.items() if name != "validation"})
    models = {kind.upper(): results[kind] for kind in ("prm", "orm") if kind in results}
    if any("accuracy" in found for found in models.values()):  # a run without labels has only files
        yield from _measured("held-out problems", models)
    for path in dict.fromkeys(path for measured in models.values() for path in measured.get("files", {})):
        yield from _measured(path, {name: measured["files"][path] for name, measured in models.items()})


def _measured(where: str, models: Mapping[str, Figures]) -> Iterator[str | Table]:
    """Either model may be missing, and runs of an earlier release lack most keys."""
    prm, shown = models.get("PRM", {}), [key for key in _ROWS if any(key in measured for measured in models.values())]
    rows = [[_ROWS[key], *(_with_interval(measured, key) for measured in models.values())] for key in shown]
    if first_error := prm.get("first_error"):
        names = {"f1": "first-error F1", "erroneous": "  with an error", "correct": "  without one"}
        rows += [[name, _with_interval(first_error, key), *["-"] * (len(models) - 1)] for key, name in names.items()]
    yield f"\nReward models on {where}"
    yield table("", ["95% intervals in brackets", *models], rows)
    if probe := prm.get("probe"):
        yield "Steps that pass the PRM: " + _shares(probe, "passed")
    for name, measured in models.items():
        if made := {kind: row for kind, row in measured.get("made", {}).items() if isinstance(row, Mapping)}:
            yield f"Synthetic negatives that the {name} rejects: " + _shares(made, "accuracy")
    for name, measured in models.items():
        yield from (f"Warning, {name}: {warning}" for warning in measured.get("warnings", ()))


def _with_interval(measured: Figures, key: str) -> str:
    interval = measured.get("intervals", {}).get(key)
    return figure(measured.get(key)) + (" ({:.3f} to {:.3f})".format(*interval) if interval else "")


def _shares(rows: Mapping[str, Figures], key: str) -> str:
    return ", ".join(f"{kind.replace('_', ' ')} {percent(row[key])} of {row['count']}" for kind, row in rows.items())
