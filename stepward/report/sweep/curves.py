"""A sweep's learning curves."""

from collections.abc import Sequence

from stepward.report.plots import COLOURS, Line, Panel
from stepward.report.sweep.rows import Row, cell_label, lookup
from stepward.utils.metric_names import VALIDATION_ACCURACY, VALIDATION_PROOFS

_Y_LABELS = {
    VALIDATION_ACCURACY: "validation accuracy",
    VALIDATION_PROOFS: "valid proofs on validation problems",
    "accuracy": "accuracy of an update's responses",
}


def plotted(rows: Sequence[Row]) -> list[Row]:
    """As many cells as there are colours, in the sweep's order: the baselines, and the best on validation."""
    curved, baselines = [row for row in rows if lookup(row, "curve.episodes")], {row.get("baseline") for row in rows}
    common = baselines if len(baselines - {None}) == 1 else ()
    order = sorted(
        range(len(curved)), key=lambda at: (cell_label(curved[at]) not in common, -(curved[at].get("validation") or 0))
    )
    return [curved[at] for at in sorted(order[: len(COLOURS)])]


def accuracy_line(row: Row) -> Line:
    curve = row["curve"]
    return Line(cell_label(row), curve["episodes"], curve["accuracy"], curve.get("low"), curve.get("high"))


def sweep_panels(rows: Sequence[Row]) -> list[Panel]:
    """Accuracy against episodes, with the seeds' intervals as bands."""
    shown, lines = plotted(rows), dict[str, list[Line]]()
    for row in shown:
        lines.setdefault(row["curve"].get("metric", VALIDATION_ACCURACY), []).append(accuracy_line(row))
    total = sum(bool(lookup(row, "curve.episodes")) for row in rows)
    note = f" (the best {len(shown)} of {total} cells)" if len(shown) < total else ""
    return [Panel(found, f"episodes{note}", _Y_LABELS[metric], percent=True) for metric, found in lines.items()]
