"""How the searches of tree rollouts went, and one of their trees for the report."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from torch import Tensor

from rewards.labellers.exact import ExactLabeller
from rewards.search.siblings import Tree, response_of
from rewards.search.tree import flattened_to
from rl.masked import AllReduce
from rl.monitoring.metrics import means_over_processes
from rl.rollouts.forest import Forest


def tree_metrics(forest: Forest, exact: ExactLabeller, all_reduce: AllReduce) -> dict[str, float]:
    """Means over the searches, or over the prefixes from which steps were drawn."""
    trees = forest.trees
    prefixes = [(tree, node) for tree in trees for node in tree.nodes if node.children]
    values: dict[str, Sequence[float]] = {
        "tree/draws_per_step": [node.expansions for _, node in prefixes],
        "tree/branching": [len(node.children) > 1 for _, node in prefixes],
    }
    if forest.is_searched:
        values["tree/first_draw_passes"] = [tree.passes(next(iter(node.children.values()))) for tree, node in prefixes]
        values["tree/died"], values["tree/invalid"] = search_failures(trees, exact)
    return means_over_processes(values, all_reduce)


def search_failures(trees: Sequence[Tree], exact: ExactLabeller) -> tuple[list[bool], list[bool]]:
    """Whether each search died, and whether each solution that was found is no valid proof, or has a wrong answer."""
    solutions = [tree.last.sample.solution for tree in trees if tree.last.sample and tree.is_solution(tree.last)]
    verdicts = [s.is_correct if (valid := exact.is_valid_proof(s)) is None else valid for s in solutions]
    return [not tree.is_solution(tree.last) for tree in trees], [not valid for valid in verdicts if valid is not None]


def shown_tree(forest: Forest, advantages: Tensor) -> dict[str, Any]:
    """The tree with the most distinct steps among those that reached a solution, with each step's advantage."""
    tree = max(forest.trees, key=lambda tree: (tree.is_solution(tree.last), len(tree.nodes)))
    solution, rows = response_of(tree.last).solution, flattened_to(tree.root, tree.last)
    nodes = [
        asdict(row) | {"draws": node.draws, "advantage": advantages[forest.numbers[node]].item()}
        for row, node in zip(rows, tree.root.descendants(), strict=True)
    ]
    gold = solution.problem.answer if solution.problem else None
    about = {"question": solution.question, "gold": gold, "answer": solution.answer, "threshold": tree.threshold}
    return about | {"nodes": nodes}
