"""The page of `stepward compare`."""

from stepward.report.comparison import ComparedRun, Comparison
from stepward.report.html.charts import SMALL, charts
from stepward.report.html.page import environment, visible
from stepward.report.html.ppo import averaged
from stepward.report.plots import Line, Panel
from stepward.report.words import is_number

_DETAILS = {
    "Total reward": "reward/total",
    "Mean step score": "response/step_score",
    "KL from the starting model": "policy/kl",
    "Steps in a response": "response/steps",
    "Tokens in a response": "response/tokens",
    "Entropy of a token": "policy/entropy",
}


def render_comparison(comparison: Comparison) -> str:
    runs = comparison.runs

    def panel(key: str, percent: bool = False) -> Panel:
        return Panel([_line(run, key) for run in runs], "episodes", "", percent=percent)

    def drawn(name: str, panels: dict[str, Panel], *size: tuple[float, float]) -> object:
        # A run keeps its place in every panel, and so its colour, even where it has no points.
        return charts(name, {title: own for title, own in panels.items() if any(line.x for line in own.lines)}, *size)

    curves = [Line(run.name, list(run.validation_curve), list(run.validation_curve.values())) for run in runs]
    main = {
        "Validation accuracy": Panel(curves, "episodes", "", percent=True),
        "Accuracy on the training problems": panel("accuracy", percent=True),
    }
    page = environment().get_template("comparison.html")
    return visible(
        page.render(
            runs=runs,
            differences={run.name: comparison.difference(run, "after") for run in runs[1:]},
            settings=comparison.settings,
            main=drawn("main", main),
            details=drawn("details", {title: panel(key) for title, key in _DETAILS.items()}, SMALL),
            cautions=list(comparison.cautions()),
        )
    )


def _line(run: ComparedRun, key: str) -> Line:
    points = [(row["episode"], row[key]) for row in run.folder.updates if is_number(row.get(key))]
    return averaged(run.name, points) if points else Line(run.name, [], [])
