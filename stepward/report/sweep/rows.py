"""Reading the rows of sweep.json. Those of an earlier release lack some keys."""

from collections.abc import Iterable, Mapping
from typing import Any

from stepward.report.words import is_number
from stepward.utils.metric_names import VALIDATION_PROOFS

Row = Mapping[str, Any]

RATIOS = {"of_budget": "Of its budget", "of_arrival": "Of its own arrival"}  # of a baseline's episodes


def lookup(row: Row, key: str) -> Any:
    """The value of a dotted key, or None."""
    value: Any = row
    for name in key.split("."):
        value = (value or {}).get(name)
    return value


def ranked(rows: Iterable[Row]) -> list[Row]:
    """The best by validation first, so that the test problems choose nothing. Last come those with no result."""
    figures = ("validation", "validation_accuracy", "accuracy")
    return sorted(rows, key=lambda row: [-row[name] if is_number(row.get(name)) else 1 for name in figures])


def is_judged_by_proofs(rows: Iterable[Row]) -> bool:
    """Whether valid proofs chose the checkpoints, and are known on the test problems too."""
    finished = [row for row in rows if is_number(row.get("accuracy"))]
    return bool(finished) and all(
        lookup(row, "curve.metric") == VALIDATION_PROOFS and is_number(lookup(row, "valid_proofs.after"))
        for row in finished
    )


def cell_label(row: Row) -> str:
    settings = ", ".join(f"{key}={value}" for key, value in row["settings"].items())
    return row.get("label") or row.get("name") or settings or "base"


def alarm_counts(alarms: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count})" for name, count in alarms.items())


def median_ratio(match: Row, ratio: str) -> str:
    """With the range of the seeds, as in "0.31 (0.20 to never)"."""
    middle, least, most = (_ratio(match[ratio][name], "never") for name in ("median", "min", "max"))
    return "–" if not match["compared"] else middle if least == most else f"{middle} ({least} to {most})"


def seed_ratios(match: Row, ratio: str) -> str:
    return ", ".join(_ratio(pair[ratio], pair["state"]) for pair in match["seeds"])


def _ratio(value: float | None, otherwise: str) -> str:
    return otherwise if value is None else f"{value:.2f}"
