"""The page of `stepward compare`."""

from stepward.report.comparison import Comparison
from stepward.report.html.charts import SMALL, charts
from stepward.report.html.page import environment, visible
from stepward.report.html.ppo import averaged
from stepward.report.plots import Panel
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

    names = [run.name for run in runs]

    def panel(key: str, percent: bool = False) -> Panel:
        curves = ([(row["episode"], row[key]) for row in run.folder.updates if is_number(row.get(key))] for run in runs)
        lines = [averaged(name, points) for name, points in zip(names, curves, strict=True) if points]
        return Panel(lines, "episodes", "", percent=percent)

    curves = [averaged(run.name, list(run.validation_curve.items())) for run in runs if run.validation_curve]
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
            main=charts("main", main, order=names),
            details=charts("details", {title: panel(key) for title, key in _DETAILS.items()}, SMALL, names),
            cautions=list(comparison.cautions()),
        )
    )
