"""The advantages of tree rollouts: each step is credited against the steps that were drawn in its place.

Of n siblings, of which m pass, a draw gets `passes / m - baseline / n`. In expectation that points along the gradient
of the log of the chance that a step passes, so a rare success weighs as much as a common one. The plain policy
gradient would weigh it by its rarity. The ORM and the verifier are treated alike, by the paths that end below a step.

A step is on-policy given its prefix, but the PRM chose that prefix. So nothing here sums rewards along a path.
A tensor is [N], with one entry for each node of `Forest`, or [K], with one for each token. A root's parent is N.
"""

from collections.abc import Mapping

from torch import Tensor

from rl.masked import without_rounding
from rl.rollouts.forest import Forest

_SUCCESSES = ("orm", "checker")  # the terminal rewards that lie between 0 and their weight


def token_advantages(
    forest: Forest, path_rewards: Mapping[str, Tensor], weights: Mapping[str, float], baseline: float
) -> Tensor:
    """`path_rewards` has each part of the reward but the PRM's, with a value for each of the forest's ends. -> [K]."""
    parents, roots, nodes = forest.parents, forest.roots, forest.token_nodes

    def below(values: Tensor) -> Tensor:
        at_ends = forest.draws.new_zeros(len(parents)).index_add(0, forest.end_numbers, values * forest.end_counts)
        return subtree_sums(at_ends, parents)

    def by_token(successes: Tensor) -> Tensor:
        """Most of a wrong response is sound, so it is blamed only up to where it differs from every right one."""
        if forest.is_searched:
            return against_siblings(successes, paths, parents, baseline)[nodes]
        return against_siblings(successes[nodes], paths[nodes], forest.token_prefixes, baseline)

    passed, paths = forest.draws * forest.scores, below(forest.end_counts.new_ones(()))
    if forest.is_searched:
        credit = against_siblings(passed, forest.draws, parents, baseline) / sibling_sums(passed, parents).clamp(min=1)
    else:  # wrong steps are in the tree too, and a baseline below 1 would have them imitated
        credit = against_siblings(passed, forest.draws, parents, baseline=1) / paths[roots]
    advantages = weights["prm"] * credit[nodes]
    for name, rewards in path_rewards.items():
        if name not in _SUCCESSES:  # penalties and a user's function have no scale, and get the plain gradient
            advantages += (against_siblings(below(rewards), paths, parents, baseline=1) / paths[roots])[nodes]
        elif weights[name]:
            successes = below(rewards / weights[name])
            advantages += weights[name] * (by_token(successes) / successes[roots[nodes]].clamp(min=1))
    return advantages


def draw_shares(forest: Forest) -> Tensor:
    """A step's weight in a mean over samples. In a search, every prefix counts once, however many draws it took."""
    totals = sibling_sums(forest.draws, forest.parents)
    return forest.draws / (totals if forest.is_searched else totals[forest.roots + 1]).clamp(min=1)


def against_siblings(totals: Tensor, counts: Tensor, parents: Tensor, baseline: float) -> Tensor:
    """What a node's `counts` samples earned in all, less `baseline` times what as many earn among all its siblings."""
    means = sibling_sums(totals, parents) / sibling_sums(counts, parents).clamp(min=1)
    return without_rounding(totals - baseline * counts * means, totals)


def sibling_sums(values: Tensor, parents: Tensor) -> Tensor:
    """For each node, the sum over all children of its parent."""
    return values.new_zeros(len(values) + 1).index_add(0, parents, values)[parents]


def subtree_sums(values: Tensor, parents: Tensor) -> Tensor:
    """For each node, the sum over itself and all below it. Every node comes after its parent."""
    sums = [*values.tolist(), 0.0]
    for node, parent in reversed(list(enumerate(parents.tolist()))):
        sums[parent] += sums[node]
    return values.new_tensor(sums[:-1])
