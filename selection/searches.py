"""The strategies that draw their own solutions instead of picking from the pool."""

from collections.abc import Sequence
from dataclasses import replace

from selection.beam import beam, largest_budget
from selection.critic import critic
from selection.direct import direct
from selection.drawing import Drawer, ScoredSolution
from selection.pool import budgets
from stepward.config.selection import SelectConfig
from stepward.records import Problem
from stepward.seeds import derive_seed

SEARCHING = ("direct", "critic", "beam")


def search(
    strategy: str, drawer: Drawer, problems: Sequence[Problem], config: SelectConfig, label: str | None = None
) -> dict[int, list[ScoredSolution]]:
    """For each budget n, rising, the solution that the strategy gives to each problem."""
    drawer, form = replace(drawer, seed=derive_seed(drawer.seed, strategy), orm=None), drawer.generator.form
    label = label and f"{label}: {strategy}"
    if strategy == "direct":
        return {1: drawer.in_lock_step([direct(problem, form) for problem in problems], label)}
    if strategy == "critic":
        rounds = config.critic_rounds or config.num_samples - 1
        histories = drawer.in_lock_step([critic(p, rounds, config.aggregate, form) for p in problems], label)
        return {n: [history[n - 1] for history in histories] for n in _curve(rounds + 1)}
    largest = largest_budget(config)
    sizes = _curve(largest) if config.beam.curve else [largest]
    return {n: beam(drawer, problems, n, config, label and f"{label}, n = {n}") for n in sizes}


def _curve(largest: int) -> list[int]:
    """At n = 1 a search has no choice, and is `cot`."""
    return budgets(largest)[1:] or [1]
