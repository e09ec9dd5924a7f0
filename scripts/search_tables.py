"""The table and the plot that compare the searches: results/search has an arm for each config."""

from statistics import fmean
from typing import Any

import numpy as np

from scripts.result_files import RESULTS, runs, summary
from stepward.report.plots import Line, Panel
from stepward.report.terminal.selection import curves

Curve = list[dict[str, Any]]  # a strategy's rows of `selection` in summary.json, by rising n

STRATEGIES = ("majority", "prm", "beam", "dvts", "mcts")


def table(name: str, columns: list[str]) -> list[list[str]]:
    """Means over the seeds. A column is named like "n = 4"."""
    budgets = [int(column.removeprefix("n = ")) for column in columns]
    rows = [["Config", "Strategy", *columns]]
    for config, seeds in _configs(name).items():
        for strategy in STRATEGIES:
            means = _means(seeds, strategy)
            cells = [f"{means[n]['accuracy']:.1%}, {means[n]['tokens']:,.0f} tokens" for n in budgets]
            rows.append([f"`{config}`", f"`{strategy}`", *cells])
        leads = [[lead_at_equal_tokens(own["mcts"], own["beam"], n) for own in seeds] for n in budgets]
        rows.append([f"`{config}`", "`mcts` over `beam` at equal tokens", *map(_each_seed, leads)])
    return rows


def panels(name: str) -> list[Panel]:
    def line(strategy: str, seeds: list[dict[str, Curve]]) -> Line:
        means = _means(seeds, strategy).values()
        return Line(strategy, [row["tokens"] for row in means], [row["accuracy"] for row in means])

    return [
        Panel(
            [line(strategy, seeds) for strategy in STRATEGIES],
            f"generated tokens per problem of {config}",
            "accuracy",
            log_x=True,
            percent=True,
        )
        for config, seeds in _configs(name).items()
    ]


def lead_at_equal_tokens(curve: Curve, other: Curve, n: int) -> float | None:
    """The lead in accuracy at n over the other curve, which is interpolated in log tokens.

    With fewer tokens than the other ever takes, it is the lead over its cheapest point. With more, it is None.
    """
    (row,) = (row for row in curve if row["n"] == n)
    tokens, accuracies = zip(*sorted((own["tokens"], own["accuracy"]) for own in other), strict=True)
    if row["tokens"] > tokens[-1]:
        return None
    return float(row["accuracy"] - np.interp(np.log(row["tokens"]), np.log(tokens), accuracies))


def _configs(name: str) -> dict[str, list[dict[str, Curve]]]:
    configs = sorted(folder.name for folder in (RESULTS / name).iterdir())
    return {config: [curves(summary(run)["selection"]) for run in runs(name, config)] for config in configs}


def _means(seeds: list[dict[str, Curve]], strategy: str) -> dict[int, dict[str, float]]:
    """A strategy's mean accuracy and tokens over the seeds, by n."""
    by_budget = [{row["n"]: row for row in own[strategy]} for own in seeds]
    return {n: {key: fmean(rows[n][key] for rows in by_budget) for key in ("accuracy", "tokens")} for n in by_budget[0]}


def _each_seed(leads: list[float | None]) -> str:
    return ", ".join("–" if lead is None else f"{100 * lead:+.1f}" for lead in leads)
