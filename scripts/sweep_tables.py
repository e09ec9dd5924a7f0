"""The tables and the learning curves of a sweep in results/."""

from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any

from scripts.result_files import runs, seed, summary
from stepward.report.plots import Panel
from stepward.report.terminal.sweep import seed_ratios, sweep_panels
from stepward.sweep.cells import find_sweep, read_cells
from stepward.sweep.matching import match
from stepward.sweep.outcomes import RunResult, figures, metric_rows

Arm = dict[str, Any]  # a row of sweep.json, with each run's summary and curves

COLUMNS: dict[str, Callable[[Arm], str]] = {
    "Before": lambda arm: f"{arm['before']['accuracy']:.1%}",
    "Best by validation": lambda arm: f"{arm['accuracy']:.1%}",
    "Last checkpoint": lambda arm: _with_interval(arm["last"]),
    "Each seed": lambda arm: ", ".join(f"{100 * accuracy:.0f}" for accuracy in arm["last"]["accuracies"]),
    "Smallest gain": lambda arm: f"{100 * min(_gain(run['ppo']) for run in arm['summaries']):+.0f}",
    "Gain by length": lambda arm: ", ".join(f"{100 * gain:+.0f}" for gain in _gains_by_length(arm)),
    "Steps": lambda arm: "{before:.1f} to {last:.1f}".format_map(arm["steps"]),
    "Valid proofs": lambda arm: "{before:.0%} to {last:.0%}".format_map(arm["valid_proofs"]),
    "Longer validation problems": lambda arm: _validated(arm, "long_accuracy", ".1%"),
    "Their steps": lambda arm: _validated(arm, "long_steps", ".1f"),
    "PRM's ROC-AUC": lambda arm: _mean(run["prm"]["roc_auc"] for run in arm["summaries"]),
    "Within a problem": lambda arm: _mean(run["prm"]["roc_auc_within_problems"] for run in arm["summaries"]),
    "Advantages' ROC-AUC": lambda arm: _mean(
        row["policy/advantage_roc_auc"] for rows in arm["curves"] for row in rows[:10]
    ),
    "Episodes to match": lambda arm: seed_ratios(arm["match"], "of_budget") if arm["match"] else "",
    "Alarms": lambda arm: ", ".join(f"`{name}` {count}" for name, count in arm["alarms"].items()) or "None",
}


def table(name: str, columns: list[str]) -> list[list[str]]:
    return [["Arm", *columns], *([arm["label"], *(COLUMNS[column](arm) for column in columns)] for arm in _arms(name))]


def panels(name: str) -> list[Panel]:
    return sweep_panels(_arms(name))


def _with_interval(found: Arm) -> str:
    return f"{found['accuracy']:.1%} ({100 * found['low']:.1f} to {100 * found['high']:.1f})"


def _arms(name: str) -> list[Arm]:
    """The sweep's cells that have results, in the order of its file."""
    cells = read_cells(find_sweep(name))
    found = {cell.label: runs(name, cell.label) for cell in cells}
    results = {
        label: {seed(run): RunResult.read(run) for run in own if "ppo" in summary(run)} for label, own in found.items()
    }
    return [
        {
            **(figures(list(results[cell.label].values())) if results[cell.label] else {}),
            "label": cell.label,
            "settings": cell.settings,
            "match": cell.baseline and match(results[cell.label], results[cell.baseline]),
            "summaries": list(map(summary, own)),
            "curves": list(map(metric_rows, own)),
        }
        for cell in cells
        if (own := found[cell.label])
    ]


def _gain(ppo: Arm) -> float:
    return float(ppo["last"]["accuracy"] - ppo["before"]["accuracy"])


def _gains_by_length(arm: Arm) -> list[float]:
    lengths = zip(*(run["ppo"]["by_steps"] for run in arm["summaries"]), strict=True)
    return [fmean(row["last"] - row["before"] for row in seeds) for seeds in lengths]


def _validated(arm: Arm, metric: str, form: str) -> str:
    """From the starting policy to the last checkpoint."""
    start = fmean(rows[0][f"start/validation/{metric}"] for rows in arm["curves"])
    last = fmean(rows[-1][f"validation/{metric}"] for rows in arm["curves"])
    return f"{start:{form}} to {last:{form}}"


def _mean(values: Iterable[float]) -> str:
    return f"{fmean(values):.2f}"
