"""An arm's gains on problems of one step and on those of several, for each test set."""

from pathlib import PurePath
from typing import Any

import numpy as np

from scripts.result_files import runs, verdicts
from stepward.report.sweep.tables import with_points
from stepward.report.words import percent
from stepward.sweep.intervals import paired_over_seeds

_HEADER = ["Test set", "Steps", "Problems", "Before", "Gain", "Greedy before", "Greedy gain"]
_GROUPS = {"one": (1, 1), "several": (2, np.inf)}
_COMPARED = {"before": "last", "greedy_before": "greedy"}


def table(name: str, label: str) -> list[list[str]]:
    """Sampled answers are the last checkpoint's, and greedy ones the best's. A test set has its folder's name."""
    seeds, lines = [verdicts(run) for run in runs(name, label)], [_HEADER]
    *more, main = seeds[0]
    for source in (main, *more):
        steps = np.array(seeds[0][source]["steps"], dtype=float)
        for group, (least, most) in _GROUPS.items():
            if (chosen := (least <= steps) & (steps <= most)).any():
                cells = _gains([seed[source] for seed in seeds], chosen)
                lines.append([PurePath(source).parent.name, group, str(chosen.sum()), *cells])
    return lines


def _gains(seeds: list[dict[str, Any]], chosen: np.ndarray) -> list[str]:
    cells = []
    for policies in _COMPARED.items():
        before, after = (np.array([list(seed[policy]) for seed in seeds])[:, chosen] == "1" for policy in policies)
        cells += [percent(float(before.mean())), with_points(paired_over_seeds(after, before))]
    return cells
