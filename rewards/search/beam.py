"""Step-level beam search, guided by the PRM (Snell et al. 2024, arXiv:2408.03314).

It departs from the plain search in three ways, each to spend tokens where they can change the answer:

- Equal prefixes take one place in the beam.
- A step's samples are shared among the kept prefixes in proportion to their scores, and not evenly.
- One sample comes first, and the others only if the PRM doubts it.

Each finished solution takes one of the n samples from all later steps, so at most n finish.
"""

from collections.abc import Mapping, Sequence

from rewards.scorers import aggregate
from rewards.search.rounds import Search
from rewards.search.scored import ScoredSolution, best_solution
from stepward.config.selection import BeamConfig
from stepward.config.values import Aggregate
from stepward.generation.generator import Task
from stepward.records import Problem


def grow(problem: Problem, width: int, n: int, config: BeamConfig) -> Search[list[ScoredSolution]]:
    """One beam. It returns all that it sampled, kept or not."""
    finished: dict[tuple[str, ...], ScoredSolution] = {}
    counts, samples = {"": n}, []
    for depth in range(1, config.max_steps + 1):
        tasks = {Task(problem, text, one_step=depth < config.max_steps): count for text, count in counts.items()}
        children = yield from _branch(tasks, config.accept)
        samples += children
        finished |= {child.solution.steps: child for child in children if not child.paused}
        kept = best_prefixes([child for child in children if child.paused], width, config.aggregate)
        shares = apportion(n - len(finished), [_rank(prefix, config.aggregate)[0] for prefix in kept])
        counts = {prefix.solution.text: share for prefix, share in zip(kept, shares, strict=True) if share}
        if not counts or any(is_accepted_solution(solution, config.accept) for solution in finished.values()):
            break
    return samples


def best_finished(samples: Sequence[ScoredSolution], how: Aggregate) -> ScoredSolution:
    """Best-of-N among the finished ones, at the cost of all."""
    return best_solution([sample for sample in samples if not sample.paused], how).with_cost_of(samples)


def best_prefixes(prefixes: Sequence[ScoredSolution], width: int, how: Aggregate) -> list[ScoredSolution]:
    """The best distinct prefixes, best first. A tie goes to the one sampled first."""
    distinct = {prefix.solution.steps: prefix for prefix in prefixes}
    return sorted(distinct.values(), key=lambda prefix: _rank(prefix, how), reverse=True)[:width]


def apportion(total: int, weights: Sequence[float]) -> list[int]:
    """Whole shares in proportion to the weights, by largest remainder. Weights that are all 0 share evenly."""
    weights = weights if any(weights) else [1] * len(weights)
    quotas = [total * weight / sum(weights) for weight in weights]
    shares = [int(quota) for quota in quotas]
    for index in sorted(range(len(quotas)), key=lambda i: shares[i] - quotas[i])[: total - sum(shares)]:
        shares[index] += 1
    return shares


def _branch(tasks: Mapping[Task, int], accept: float | None) -> Search[list[ScoredSolution]]:
    """Up to the given number of samples for each task."""
    if accept is None:
        return (yield [task for task, count in tasks.items() for _ in range(count)])
    firsts = yield list(tasks)
    rejected = [task for task, first in zip(tasks, firsts, strict=True) if not _is_accepted_step(first, accept)]
    others = [task for task in rejected for _ in range(tasks[task] - 1)]
    return [*firsts, *(yield others)] if others else firsts


def _is_accepted_step(child: ScoredSolution, accept: float) -> bool:
    """Whether the newest step scores high, and is no dead end."""
    leads_on = child.paused or child.solution.answer is not None
    return leads_on and aggregate(child.step_scores or (), "last") >= accept


def is_accepted_solution(scored: ScoredSolution, accept: float | None) -> bool:
    weakest = aggregate(scored.step_scores or (), "min")
    return accept is not None and scored.solution.answer is not None and weakest >= accept


def _rank(prefix: ScoredSolution, how: Aggregate) -> tuple[float, float]:
    """The mean comes second, since siblings have the same `min` whenever it lies in their parent."""
    return aggregate(prefix.step_scores or (), how), aggregate(prefix.step_scores or (), "mean")
