"""The strategies that sample their own solutions, by the searches of `rewards/search/`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, islice

from rewards.search.beam import apportion, best_finished, grow
from rewards.search.critic import revise
from rewards.search.direct import answer_directly
from rewards.search.mcts import mcts
from rewards.search.sampler import ScoringSampler
from rewards.search.scored import ScoredSolution
from rewards.search.tree import flattened, tree_of
from selection.pool import search_budgets
from stepward.config.selection import BeamConfig, SelectConfig
from stepward.errors import InputError
from stepward.records import Problem
from stepward.runtime.seeds import derive_seed

ByBudget = dict[int, list[ScoredSolution]]  # for each budget n, rising, the solution to each problem


def search(strategy: str, sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> ByBudget:
    if strategy not in SEARCHES:
        raise InputError(f"There is no search {strategy!r}. Choose from {', '.join(SEARCHES)}.")
    seed = derive_seed(sampler.seed, strategy)
    sampler = replace(sampler.named(strategy), seed=seed, orm=None, prefix_cache_tokens=config.prefix_cache_tokens)
    return SEARCHES[strategy](sampler, problems, config)


def beam(sampler: ScoringSampler, problems: Sequence[Problem], n: int, config: SelectConfig) -> list[ScoredSolution]:
    """For each problem, the best solution that a beam search with n samples a step finishes."""
    return [best_finished(samples, config.aggregate) for samples in _beam_samples(sampler, problems, n, config.beam)]


def _direct(sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> ByBudget:
    return {1: sampler.run_batched([answer_directly(problem, sampler.generator) for problem in problems])}


def _critic(sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> ByBudget:
    rounds, prompt_format = config.revisions, sampler.generator.prompt_format
    histories = sampler.run_batched([revise(problem, rounds, config.aggregate, prompt_format) for problem in problems])
    return {n: [history[n - 1] for history in histories] for n in search_budgets(rounds + 1)}


def _beam(sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> ByBudget:
    return {n: beam(sampler, problems, n, config) for n in beam_budgets(config)}


def _dvts(sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> ByBudget:
    """Diverse verifier tree search (Beeching et al. 2024): independent beams of width 1. It also returns its tree."""
    settings = replace(config.beam, subtrees=True)

    def best_with_tree(samples: Sequence[ScoredSolution]) -> ScoredSolution:
        best = best_finished(samples, config.aggregate)
        return replace(best, tree=flattened(tree_of(samples, settings.aggregate), best))

    return {n: list(map(best_with_tree, _beam_samples(sampler, problems, n, settings))) for n in beam_budgets(config)}


def _mcts(sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> ByBudget:
    sizes = search_budgets(config.num_samples) if config.beam.curve else [config.num_samples]
    return {n: sampler.named(f"n = {n}").run_batched([mcts(problem, n, config) for problem in problems]) for n in sizes}


def beam_budgets(config: SelectConfig) -> list[int]:
    largest = config.num_samples if config.beam.width is None else config.beam.width * config.beam.branching
    return search_budgets(largest) if config.beam.curve else [largest]


def _beam_samples(
    sampler: ScoringSampler, problems: Sequence[Problem], n: int, config: BeamConfig
) -> list[list[ScoredSolution]]:
    """For each problem, all that its beam or its subtrees sampled."""
    width = max(1, n // config.branching)
    shapes = [(1, share) for share in apportion(n, [1] * width)] if config.subtrees else [(width, n)]
    beams = iter(sampler.named(f"n = {n}").run_batched([grow(p, *shape, config) for p in problems for shape in shapes]))
    return [list(chain(*islice(beams, len(shapes)))) for _ in problems]


SEARCHES: dict[str, Callable[[ScoringSampler, Sequence[Problem], SelectConfig], ByBudget]] = {
    "direct": _direct,
    "critic": _critic,
    "beam": _beam,
    "dvts": _dvts,
    "mcts": _mcts,
}
