"""The table and the plot of the test-time strategies of one experiment in results/."""

from statistics import fmean
from typing import Any

from scripts.result_files import runs, seed, summary
from stepward.report.plots import Panel
from stepward.report.selection_plot import selection_panels
from stepward.report.terminal.selection import curve_name, curves

Row = dict[str, Any]  # of `selection` in summary.json, with its lead `over_majority`

COSTS = {"Generated tokens": "tokens", "Tokens that the PRM read": "reward_tokens"}


def table(name: str, columns: list[str]) -> list[list[str]]:
    """The named costs as means over the seeds, and then a column for each seed."""
    summaries = {f"Seed {seed(run)}": summary(run) for run in runs(name)}
    seeds = list(map(_strategies, summaries.values()))
    rows = [
        [
            f"`{strategy}`",
            *(f"{fmean(own[strategy][COSTS[column]] for own in seeds):,.0f}" for column in columns),
            *(_accuracy_and_lead(own[strategy]) for own in seeds),
        ]
        for strategy in seeds[0]
    ]
    if choices := [_choice(own["selection_choice"]) for own in summaries.values() if "selection_choice" in own]:
        rows.append(["**Chosen on validation**", *("" for _ in columns), *choices])
    return [["Strategy", *columns, *summaries], *rows]


def panels(name: str) -> list[Panel]:
    """The last seed's accuracy against generated tokens."""
    return selection_panels([row for row in summary(runs(name)[-1])["selection"] if "aggregate" not in row])[1:]


def _strategies(found: dict[str, Any]) -> dict[str, Row]:
    """Each strategy's row at its largest budget."""
    leads = {(curve_name(row), row["n"]): row for row in found["selection_differences"] if row["against"] == "majority"}
    return {
        name: own[-1] | {"over_majority": leads.get((name, own[-1]["n"]))}
        for name, own in curves(found["selection"]).items()
    }


def _choice(choice: Row) -> str:
    return f"`{curve_name(choice)}` at n = {choice['n']}: {_accuracy_and_lead(choice['test'])}"


def _accuracy_and_lead(row: Row) -> str:
    if not (lead := row["over_majority"]):
        return f"{row['accuracy']:.1%}"
    points = (100 * lead[key] for key in ("difference", "low", "high"))
    return "{:.1%}, {:+.1f} ({:.1f} to {:.1f})".format(row["accuracy"], *points)
