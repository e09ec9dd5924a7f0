"""A sweep's tables, heat maps and curves."""

from collections import defaultdict
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from stepward.report.html.charts import SMALL, charts
from stepward.report.html.folder import Folder, Row
from stepward.report.html.ppo import averaged, reward_parts
from stepward.report.plots import Panel
from stepward.report.sweep.curves import plotted, sweep_panels
from stepward.report.sweep.rows import cell_label, ranked
from stepward.report.sweep.tables import sweep_tables
from stepward.report.words import is_number, sentence

MOST_ROWS = 200
_MOST_MAPS = 6
_AXES = {"episode": "episodes", "time/total": "seconds of training"}
_DETAILS = {"KL from the starting model": "policy/kl", "Tokens in a response": "response/tokens"}


def main_table(folder: Folder) -> Row | None:
    """It has bars, for which `reach` is the end of the differences' scale."""
    if not (rows := ranked(folder.sweep)[:MOST_ROWS]):
        return None
    ends = [abs(row["difference"][end]) for row in rows if row.get("difference") for end in ("low", "high")]
    return {
        "cells": [(cell_label(row), row) for row in rows],
        "total": len(folder.sweep),
        "method": sweep_tables(rows)[0].note,
        "reach": max(ends, default=None),
    }


def other_tables(folder: Folder) -> Row | None:
    return {"tables": sweep_tables(ranked(folder.sweep)[:MOST_ROWS])[1:]} if folder.sweep else None


def heat_maps(folder: Folder) -> Row | None:
    """Of the last two settings that all cells have and vary. Each name and value of the others gets its own map."""
    rows = folder.sweep
    common = [key for key in (rows[0]["settings"] if rows else ()) if all(key in row["settings"] for row in rows)]
    levels = {key: _levels([row["settings"][key] for row in rows]) for key in common}
    varied = [key for key in common if len(levels[key]) > 1]
    accuracies = [row["accuracy"] for row in rows if is_number(row.get("accuracy"))]
    if len(varied) < 2 or not accuracies:
        return None
    down, across = axes = varied[-2:]
    maps: dict[str, dict[tuple[str, ...], Row]] = defaultdict(dict)
    for row in rows:
        others = [f"{key}={value}" for key, value in row["settings"].items() if key not in axes]
        maps[", ".join(filter(None, [row.get("name"), *others]))][tuple(str(row["settings"][key]) for key in axes)] = (
            row
        )
    grids = [(title, cells) for title, cells in maps.items() if len(cells) > 2]  # a list of cells is no grid
    found = {"down": down, "across": across, "levels": levels, "low": min(accuracies), "high": max(accuracies)}
    return found | {"maps": grids[:_MOST_MAPS], "total": len(grids)} if grids else None


def _levels(values: list[Any]) -> list[str]:
    return list(dict.fromkeys(map(str, sorted(values) if all(map(is_number, values)) else values)))


def curves(folder: Folder) -> Row | None:
    if not (rows := plotted(folder.sweep)):
        return None
    cells = {cell_label(row): _mean_updates(folder, row.get("runs", [])) for row in rows}
    parts = reward_parts([update for updates in cells.values() for update in updates])
    metrics = {f"Reward: {name}": key for key, name in parts.items() if key != "reward/total"} | _DETAILS

    def against(axis: str) -> Row:
        def panel(key: str) -> Panel:
            points = {
                label: [(u[axis], u[key]) for u in updates if axis in u and key in u]
                for label, updates in cells.items()
            }
            return Panel([averaged(*line) for line in points.items() if line[1]], _AXES[axis], "", legend=False)

        accuracy = [found if axis == "episode" else _against_time(found, cells) for found in sweep_panels(folder.sweep)]
        name, details = f"sweep-{_AXES[axis].split()[0]}", {title: panel(key) for title, key in metrics.items()}
        return {
            "main": charts(name, {sentence(found.y_label): found for found in accuracy}, order=list(cells)),
            "details": charts(f"{name}-details", details, SMALL, order=list(cells)),
        }

    return {"episodes": against("episode"), "time": against("time/total")}


def _mean_updates(folder: Folder, runs: list[str]) -> list[Row]:
    """Each update's figures, as means over the seeds that came so far."""
    values: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        for update in Folder(folder.path / run).updates:
            for key, value in update.items():
                if is_number(value):
                    values[update["episode"]][key].append(value)
    return [{key: fmean(seeds) for key, seeds in values[episode].items()} for episode in sorted(values)]


def _against_time(panel: Panel, cells: dict[str, list[Row]]) -> Panel:
    lines = []
    for line in panel.lines:
        clock = {update["episode"]: update["time/total"] for update in cells[line.label] if "time/total" in update}
        if clock:
            lines.append(replace(line, x=np.interp(line.x, [0, *clock], [0, *clock.values()]).tolist()))
    return replace(panel, lines=lines, x_label=_AXES["time/total"])
