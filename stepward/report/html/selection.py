"""Accuracy against budget for each test-time strategy, before and after PPO."""

from stepward.report.html.charts import charts
from stepward.report.html.folder import Folder, Row
from stepward.report.selection_plot import selection_panels
from stepward.report.terminal.selection import curve_name, curves
from stepward.report.words import is_number


def comparison(folder: Folder, key: str) -> Row | None:
    """`key` is that of the rows in summary.json."""
    summary = folder.summary
    if not (rows := _measured(summary, key)):
        return None
    differences = summary.get(f"{key}_differences") or []
    return {
        "curves": curves(rows),
        "largest": dict(sorted(at_largest_budget(summary, key).items(), key=lambda item: -item[1]["accuracy"])),
        "leads": {(curve_name(row), row["n"]): row for row in differences if row["against"] == "majority"},
        "seconds": {(curve_name(row), row["n"]): row["seconds"] for row in folder.rows(f"{key}_seconds.jsonl")},
        "charts": charts(key, {f"Accuracy against {panel.x_label}": panel for panel in selection_panels(rows)}),
        "count": rows[0].get("count"),
        "split": summary.get(f"{key}_split", "test"),
        "judged": summary.get(f"{key}_judged_by_teacher"),
        "trained_on": summary.get(f"{key}_trained_on"),
        "left_out": summary.get(f"{key}_left_out"),
        "is_after_ppo": key != "selection",
    }


def at_largest_budget(summary: Row, key: str) -> dict[str, Row]:
    return {name: dict(curve[-1]) for name, curve in curves(_measured(summary, key)).items()}


def _measured(summary: Row, key: str) -> list[Row]:
    return [row for row in summary.get(key) or [] if is_number(row.get("accuracy"))]
