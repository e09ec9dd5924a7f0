"""A sweep's tables and curves."""

from stepward.report.html.charts import charts
from stepward.report.html.folder import Folder, Row
from stepward.report.terminal.sweep import RATIOS, cell_label, median_ratio, seed_ratios, sweep_panels
from stepward.report.words import is_number, sentence

MOST_ROWS = 200


def ranked(rows: list[Row]) -> list[Row]:
    """The best by validation first, so that the test problems choose nothing. Last come those with no result."""
    figures = ("validation", "accuracy")
    return sorted(rows, key=lambda row: [-row[name] if is_number(row.get(name)) else 1 for name in figures])


def table(folder: Folder) -> Row | None:
    cells = [(cell_label(row), row) for row in ranked(folder.sweep)[:MOST_ROWS]]
    has_proofs = any(is_number((row.get("valid_proofs") or {}).get("last")) for _, row in cells)
    return {"cells": cells, "total": len(folder.sweep), "has_proofs": has_proofs} if cells else None


def matches(folder: Folder) -> Row | None:
    """In the order of the sweep file, where a chain's length, say, rises."""
    cells = [
        (cell_label(row), row, [(median_ratio(match, ratio), seed_ratios(match, ratio)) for ratio in RATIOS])
        for row in folder.sweep
        if (match := row.get("match"))
    ]
    return {"cells": cells[:MOST_ROWS], "ratios": RATIOS} if cells else None


def curves(folder: Folder) -> Row | None:
    drawn = charts("sweep", {f"{sentence(panel.y_label)} during PPO": panel for panel in sweep_panels(folder.sweep)})
    return {"charts": drawn} if drawn else None
