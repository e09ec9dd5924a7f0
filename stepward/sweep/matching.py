"""Episodes to match: how soon a cell reaches the validation accuracy at which its baseline ends, seed by seed."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from statistics import median
from typing import Any

from stepward.report.sweep.rows import RATIOS
from stepward.sweep.run_result import RunResult


def first_arrival(curve: Sequence[tuple[int, float]], target: float) -> float | None:
    """The episodes at which a curve, straight between its points, first reaches `target`. None if it never does."""
    if curve and curve[0][1] >= target:
        return curve[0][0]
    for (start, below), (end, value) in pairwise(curve):
        if value >= target:
            return start + (end - start) * (target - below) / (value - below)
    return None


def match(outcomes: Mapping[int, RunResult], baselines: Mapping[int, RunResult]) -> dict[str, Any]:
    """Over the seeds that both have. One that never arrives is slower than all others, hence a median and no mean."""
    pairs = [{"seed": seed, **_pair(run, baselines[seed])} for seed, run in outcomes.items() if seed in baselines]
    compared = [pair for pair in pairs if pair["state"] in ("reached", "never")]
    return {
        "compared": len(compared),
        "reached": sum(pair["state"] == "reached" for pair in compared),
        **{ratio: _spread([pair[ratio] for pair in compared]) for ratio in RATIOS},
        "seeds": pairs,
    }


def _pair(run: RunResult, baseline: RunResult) -> dict[str, Any]:
    target, budget = baseline.validation, baseline.summary["ppo"]["episodes"]
    episodes = arrival = None
    if target is None or run.validation is None:
        state = "no validation"
    elif not (arrival := first_arrival(baseline.curve, target)):
        state = "no gain"  # the starting model is as good, and a ratio of 0 would flatter any cell
    else:
        episodes = first_arrival(run.curve, target)
        state = "never" if episodes is None else "reached"
    return {
        "state": state,
        "target": target,
        "episodes": episodes,
        "budget": budget,
        "arrival": arrival,
        "of_budget": None if episodes is None else episodes / budget,
        "of_arrival": episodes / arrival if episodes is not None and arrival else None,
    }


def _spread(ratios: Sequence[float | None]) -> dict[str, float | None]:
    """None stands for never, as JSON has no infinity."""
    values = [math.inf if ratio is None else ratio for ratio in ratios] or [math.inf]
    found = {"median": median(values), "min": min(values), "max": max(values)}
    return {name: value if value < math.inf else None for name, value in found.items()}
