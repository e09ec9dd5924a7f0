"""A tree of sampled steps, with the visit count and the value of each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rewards.scorers import aggregate
from rewards.search.scored import ScoredSolution, TreeNode
from stepward.config.values import Aggregate
from stepward.models.engine.packing import Tokens


@dataclass(eq=False)
class Node:
    """A prefix or a finished solution. The root is the question alone, and has no sample."""

    sample: ScoredSolution | None = None
    parent: "Node | None" = None
    depth: int = 0
    score: float = 1.0  # the PRM's for the whole prefix
    step_score: float = 1.0  # the PRM's for this step alone
    visits: int = 0  # samples of this step and of all below it
    total: float = 0.0  # of those samples' scores
    expansions: int = 0  # next steps that were sampled, equal ones too
    children: dict[tuple[tuple[str, ...], bool, Tokens], "Node"] = field(default_factory=dict)

    @property
    def value(self) -> float:
        return self.total / self.visits

    @property
    def draws(self) -> int:
        """How often this very step was sampled."""
        return self.visits - sum(child.visits for child in self.children.values())

    @property
    def steps(self) -> tuple[str, ...]:
        return self.sample.solution.steps if self.sample else ()

    @property
    def is_finished(self) -> bool:
        return self.sample is not None and not self.sample.paused

    def add(self, sample: ScoredSolution, how: Aggregate) -> "Node":
        """Enter a sampled next step, and back its score up to the root. Equal steps share a node."""
        scores = sample.step_scores or ()
        is_dead_end = not sample.paused and sample.solution.answer is None
        score = 0.0 if is_dead_end else aggregate(scores, how)
        step_score = 0.0 if is_dead_end else min(scores[len(self.steps) :], default=1.0)
        key = sample.solution.steps, sample.paused, sample.response.completion.tokens if sample.response else ()
        child = self.children.setdefault(key, Node(sample, self, self.depth + 1, score, step_score))
        self.expansions += 1
        for node in child.ancestry():
            node.visits += 1
            node.total += score
        return child

    def ancestry(self) -> Iterator["Node"]:
        """This node, its parent, and so on up to the root."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent

    def descendants(self) -> Iterator["Node"]:
        """Depth first, and siblings in the order in which they were sampled."""
        stack = list(reversed(self.children.values()))
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children.values())


def tree_of(samples: Iterable[ScoredSolution], how: Aggregate) -> Node:
    """The tree of a search's samples, each of which comes after the prefix that it continues."""
    root = Node()
    prefixes = {root.steps: root}
    for sample in samples:
        steps = sample.solution.steps
        longest = len(steps) - sample.paused  # a finished solution may add nothing but its end
        parent = next((prefixes[steps[:n]] for n in range(longest, 0, -1) if steps[:n] in prefixes), root)
        child = parent.add(sample, how)
        if sample.paused:
            prefixes[steps] = child
    return root


def flattened(root: Node, chosen: ScoredSolution) -> tuple[TreeNode, ...]:
    """The tree as it is stored and drawn, with the path to the chosen solution marked."""
    leaves = (node for node in root.descendants() if node.is_finished and node.steps == chosen.solution.steps)
    return flattened_to(root, next(leaves))


def flattened_to(root: Node, leaf: Node) -> tuple[TreeNode, ...]:
    path = set(leaf.ancestry())
    return tuple(_row(node, node in path) for node in root.descendants())


def _row(node: Node, is_chosen: bool) -> TreeNode:
    assert node.parent is not None and node.sample is not None
    known = len(node.parent.steps)
    score = min((node.sample.step_scores or ())[known:], default=None)
    return TreeNode(node.depth, "\n".join(node.steps[known:]), score, node.visits, node.value, is_chosen)
