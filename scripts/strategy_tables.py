"""The table and the plot of the test-time strategies of one experiment in results/."""

from typing import Any

from scripts.result_files import runs, seed, summary
from stepward.report.plots import Panel
from stepward.report.selection_plot import selection_panels
from stepward.report.terminal.selection import curve_name, curves

Row = dict[str, Any]  # of `selection` in summary.json, with its lead `over_majority`


def table(name: str, columns: list[str]) -> list[list[str]]:
    """A row for each seed. A column names a strategy."""
    seeds = {seed(run): _strategies(summary(run)) for run in runs(name)}
    rows = [
        [str(number), *(_accuracy_and_lead(found[column]) for column in columns)] for number, found in seeds.items()
    ]
    return [["Seed", *(f"`{column}`" for column in columns)], *rows]


def panels(name: str) -> list[Panel]:
    """The last seed's accuracy against generated tokens."""
    return selection_panels([row for row in summary(runs(name)[-1])["selection"] if "aggregate" not in row])[1:]


def _strategies(found: dict[str, Any]) -> dict[str, Row]:
    """Each strategy's row at its largest budget."""
    leads = {(curve_name(row), row["n"]): row for row in found["selection_differences"] if row["against"] == "majority"}
    return {
        name: curve[-1] | {"over_majority": leads.get((name, curve[-1]["n"]))}
        for name, curve in curves(found["selection"]).items()
    }


def _accuracy_and_lead(row: Row) -> str:
    if not (lead := row["over_majority"]):
        return f"{row['accuracy']:.1%}"
    points = (100 * lead[key] for key in ("difference", "low", "high"))
    return "{:.1%}, {:+.1f} ({:.1f} to {:.1f})".format(row["accuracy"], *points).replace("-", "−")
