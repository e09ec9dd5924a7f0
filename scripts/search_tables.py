"""The table and the plot that compare the searches: results/search has an arm for each config."""

from statistics import fmean
from typing import Any

from scripts.result_files import RESULTS, runs, summary
from stepward.report.plots import Line, Panel
from stepward.report.terminal.selection import curves

Curve = list[dict[str, Any]]  # a strategy's rows of `selection` in summary.json, by rising n

STRATEGIES = ("majority", "prm", "beam", "dvts", "mcts")


def table(name: str, columns: list[str]) -> list[list[str]]:
    """Means over the seeds, at the largest budget. A column names a strategy."""

    def cell(seeds: list[dict[str, Curve]], strategy: str) -> str:
        *_, largest = _means(seeds, strategy).values()
        return "{accuracy:.1%}, {tokens:,.0f}".format_map(largest)

    rows = [[f"`{config}`", *(cell(seeds, column) for column in columns)] for config, seeds in _configs(name).items()]
    return [["Config", *(f"`{column}`" for column in columns)], *rows]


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


def _configs(name: str) -> dict[str, list[dict[str, Curve]]]:
    configs = sorted(folder.name for folder in (RESULTS / name).iterdir())
    return {config: [curves(summary(run)["selection"]) for run in runs(name, config)] for config in configs}


def _means(seeds: list[dict[str, Curve]], strategy: str) -> dict[int, dict[str, float]]:
    """A strategy's mean accuracy and tokens over the seeds, by n."""
    by_budget = [{row["n"]: row for row in seed[strategy]} for seed in seeds]
    return {n: {key: fmean(rows[n][key] for rows in by_budget) for key in ("accuracy", "tokens")} for n in by_budget[0]}
