"""The table and the plot of the test-time strategies of one experiment in results/."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from scripts.result_files import runs, summary
from scripts.sweep_tables import with_interval
from stepward.report.plots import Panel
from stepward.report.selection_plot import selection_panels
from stepward.report.terminal.selection import curve_name, curves

Row = dict[str, Any]  # of `selection` in summary.json, with its `lead` over majority vote

COLUMNS: dict[str, Callable[[Row], str]] = {
    "n": lambda row: str(row["n"]),
    "Accuracy": with_interval,
    "Generated tokens": lambda row: f"{row['tokens']:,.0f}",
    "Tokens that the PRM read": lambda row: f"{row['reward_tokens']:,.0f}",
    "Points over a vote that costs as much": lambda row: _difference(row["lead"]) if row["lead"] else "",
}


def table(name: str, columns: list[str]) -> list[list[str]]:
    seeds = list(map(_strategies, runs(name)))
    rows = [
        [f"`{strategy}`", *("; ".join(COLUMNS[column](own[strategy]) for own in seeds) for column in columns)]
        for strategy in seeds[0]
    ]
    return [["Strategy", *columns], *rows]


def panels(name: str) -> list[Panel]:
    """The first seed's accuracy against generated tokens."""
    return selection_panels([row for row in summary(runs(name)[0])["selection"] if "aggregate" not in row])[1:]


def _strategies(run: Path) -> dict[str, Row]:
    """Each strategy's row at its largest budget."""
    found = summary(run)
    leads = {(curve_name(row), row["n"]): row for row in found["selection_differences"] if row["against"] == "majority"}
    return {
        name: own[-1] | {"lead": leads.get((name, own[-1]["n"]))} for name, own in curves(found["selection"]).items()
    }


def _difference(found: Row) -> str:
    return "{:+.1f} ({:.1f} to {:.1f})".format(*(100 * found[key] for key in ("difference", "low", "high")))
