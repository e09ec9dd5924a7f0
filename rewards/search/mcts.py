"""Monte Carlo tree search over steps, by UCT (Kocsis and Szepesvari 2006), with the PRM's score as the value.

As in rStar-Math (arXiv:2501.04519), a step's score counts as its first visit. It departs from that search in two
ways, both to save tokens:

- A simulation samples one step and backs up its score. There is no rollout to a finished solution.
- A node has no fixed number of children. A simulation expands the node of its path where a new step can gain most.

A search with budget n samples at most n times as many steps as its tree is deep, which is what n solutions have.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from rewards.search.beam import best_finished, is_accepted_solution
from rewards.search.rounds import Search
from rewards.search.scored import ScoredSolution
from rewards.search.tree import Node, flattened
from stepward.config.selection import SelectConfig
from stepward.generation.generator import Task
from stepward.records import Problem

_URGENT = 0.1  # the gain above which a step is sampled again before the path has reached an answer
_SETTLED = 0.3  # the search ends when every gain on a finished path is below this, divided by n


def mcts(problem: Problem, n: int, config: SelectConfig) -> Search[ScoredSolution]:
    root = frontier = Node()  # the frontier is the best of the deepest nodes
    samples: list[ScoredSolution] = []
    exploration = config.mcts.exploration
    while (has_budget := len(samples) < n * frontier.depth) or not frontier.is_finished:
        if is_settled(path := select(root, exploration), n):
            break
        # With no budget left the search must go deeper, which brings it n more steps.
        node = to_expand(path, exploration) if has_budget else frontier
        begun = node.sample.solution.text if node.sample else ""
        (sample,) = yield [Task(problem, begun, one_step=node.depth + 1 < config.beam.max_steps)]
        samples.append(sample)
        child = node.add(sample, config.beam.aggregate)
        frontier = max(frontier, child, key=lambda node: (node.depth, node.score, node.step_score))
        if not sample.paused and is_accepted_solution(sample, config.beam.accept):
            break
    best = best_finished(samples, config.aggregate)
    return replace(best, tree=flattened(root, best))


def select(root: Node, exploration: float) -> list[Node]:
    """The path from the root to a leaf, by the highest upper confidence bound. A tie goes to the better step."""
    path = [root]
    while children := _contenders(path[-1]):
        path.append(max(children, key=lambda node: (upper_bound(node, path[-1].visits, exploration), node.step_score)))
    return path


def _contenders(node: Node) -> list[Node]:
    """Its children, without the finished ones that a prefix among them outscores.

    A finished solution has no failures below it to lower its value, so it would starve that prefix.
    """
    best_prefix = max((child.score for child in node.children.values() if not child.is_finished), default=0.0)
    return [child for child in node.children.values() if not child.is_finished or child.score >= best_prefix]


def upper_bound(node: Node, parent_visits: int, exploration: float) -> float:
    return node.value + exploration * math.sqrt(math.log(parent_visits) / node.visits)


def to_expand(path: Sequence[Node], exploration: float) -> Node:
    """The node of the path from which to sample a next step."""
    if path[-1].is_finished:
        found = gains(path, exploration)
        return path[found.index(max(found))]
    return next((node for node, gain in zip(path, gains(path), strict=False) if gain > _URGENT), path[-1])


def is_settled(path: Sequence[Node], n: int) -> bool:
    return path[-1].is_finished and max(gains(path)) < _SETTLED / n


def gains(path: Sequence[Node], exploration: float = 0.0) -> list[float]:
    """For each node but the leaf, what the path's next step lacks to a score of 1, over the steps sampled there.

    It reads the steps' own scores. A prefix's score or value would blame every step of a path for one doubtful step.
    Exploration doubts even a step that the PRM is sure of, since the PRM may be wrong.
    """
    return [(1 - child.step_score + exploration) / node.expansions for node, child in pairwise(path)]
