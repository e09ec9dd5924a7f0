"""A sweep's rows as sweep.csv."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from stepward.report.sweep.rows import RATIOS, alarm_counts, cell_label, lookup, seed_ratios
from stepward.utils.terminal import printable

_MOMENTS = ("before", "after", "last")
_FIGURES = {  # by column, its dotted key in a row
    **{key: key for key in ("accuracy", "low", "high", "validation", "problems", "episodes", "tokens", "seconds")},
    **{key: f"{key}.accuracy" for key in ("before", "last", "greedy")},
    "difference": "difference.difference",
    **{f"{key}_{end}": f"{key}.{end}" for key in ("difference", "last") for end in ("low", "high")},
    **{f"{key}_{when}": f"{key}.{when}" for key in ("steps", "lucky", "valid_proofs") for when in _MOMENTS},
    **{f"{kind}_roc_auc": f"roc_auc.{kind}" for kind in ("prm", "orm")},
    "alarmed": "alarmed",
}


def as_csv(rows: Sequence[Mapping[str, Any]], settings: Sequence[Mapping[str, Any]]) -> str:
    """`settings` has all settings of each row's cell. Those that any cell sets get a column."""
    keys = list(dict.fromkeys(key for row in rows for key in row["settings"]))
    lines = [
        {
            "cell": cell_label(row),
            **{key: "null" if values.get(key) is None else values[key] for key in keys},
            "seeds": len(row["seeds"]),
            **{column: lookup(row, key) for column, key in _FIGURES.items()},
            "alarms": alarm_counts(row["alarms"]),
            "failed": len(row["failed"]),
            **_match_columns(row),
        }
        for row, values in zip(rows, settings, strict=True)
    ]
    columns = list(dict.fromkeys(column for line in lines for column in line))
    table = csv.DictWriter(text := io.StringIO(), columns, lineterminator="\n")
    table.writeheader()
    table.writerows({column: _escape_formula(value) for column, value in line.items()} for line in lines)
    return text.getvalue()


def _match_columns(row: Mapping[str, Any]) -> dict[str, Any]:
    if not (found := row.get("match")):
        return {}
    columns = {"baseline": row["baseline"], "compared": found["compared"], "reached": found["reached"]}
    for ratio in RATIOS:
        for name, value in found[ratio].items():
            columns[f"{ratio}_{name}"] = "never" if value is None and found["compared"] else value
        columns[f"{ratio}_seeds"] = seed_ratios(found, ratio)
    return columns


def _escape_formula(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    if not isinstance(value, str):
        return json.dumps(value) if isinstance(value, list | dict) else value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
