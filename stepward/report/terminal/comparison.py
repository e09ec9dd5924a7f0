"""Runs side by side."""

import textwrap
from collections.abc import Iterator

import numpy as np
from rich.table import Table

from stepward.report.comparison import Comparison
from stepward.utils.terminal import accuracy_cells, figure, percent, printable, table

_CURVE_ROWS = 11
_POLICIES = {"after": "after", "greedy": "after, greedy", "last": "last"}


def show(comparison: Comparison) -> Iterator[str | Table]:
    runs = comparison.runs
    names = [printable(run.name) for run in runs]
    if settings := comparison.settings:
        rows = [[key, *(textwrap.fill(value, 60, max_lines=4) for value in values)] for key, values in settings.items()]
        yield table("Settings that differ", ["", *names], rows)
    else:
        yield "The runs have the same settings."

    flat = [run.folder.summary | run.ppo for run in runs]
    results = {
        "episodes": [figure(result.get("episodes")) for result in flat],
        **{when: [percent(result.get(when, {}).get("accuracy")) for result in flat] for when in ("before", "after")},
        "95% interval": [accuracy_cells(result["after"])[1] if "after" in result else "-" for result in flat],
        "after, greedy": [percent(result.get("after", {}).get("greedy", {}).get("accuracy")) for result in flat],
        "last": [percent(result.get("last", {}).get("accuracy")) for result in flat],
        "valid proofs": [percent(result.get("after", {}).get("valid_proofs")) for result in flat],
        "PRM ROC-AUC": [figure(result.get("prm", {}).get("roc_auc")) for result in flat],
        "ORM ROC-AUC": [figure(result.get("orm", {}).get("roc_auc")) for result in flat],
    }
    if rows := [[name, *cells] for name, cells in results.items() if set(cells) != {"-"}]:
        yield table("Results on the test problems", ["", *names], rows)

    rows = []
    for run in runs[1:]:
        for policy, title in _POLICIES.items():
            if (found := comparison.difference(run, policy))["count"]:
                points, low, high = (f"{100 * found[name]:+z.1f}" for name in ("difference", "low", "high"))
                rows.append([f"{run.name}: {title}", points, f"{low} to {high}", str(found["count"])])
    if rows:
        yield table(f"Paired difference from {names[0]}", ["", "points", "95% interval", "problems"], rows)

    if episodes := sorted({episode for run in runs for episode in run.validation_curve}):
        shown = dict.fromkeys(episodes[round(at)] for at in np.linspace(0, len(episodes) - 1, _CURVE_ROWS))
        rows = [[str(episode), *(_curve_at(run.validation_curve, episode) for run in runs)] for episode in shown]
        yield table("Validation accuracy", ["episodes", *names], rows)
        if any("~" in cell for row in rows for cell in row):
            yield "A value with ~ lies between two checkpoints."
    yield from comparison.cautions()


def _curve_at(curve: dict[int, float], episode: int) -> str:
    if episode in curve or not curve or not min(curve) < episode < max(curve):
        return percent(curve.get(episode))
    return "~" + percent(float(np.interp(episode, list(curve), list(curve.values()))))
