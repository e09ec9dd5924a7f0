"""The search behind PPO's tree rollouts: a step is drawn several times, and the search goes on from one that passes.

It goes on from the first that passes and not from the best. That one is a fair sample of the policy's passing steps,
where the best would seek out whatever the PRM overrates. Only a step that ends the response waits for those that do
not: a PRM cannot see that it ends, so the ORM and the verifier must have a longer path to compare it with.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from rewards.search.rounds import Search
from rewards.search.scored import ScoredSolution
from rewards.search.tree import Node
from stepward.generation.generator import Sample, Task
from stepward.records import Problem


@dataclass(frozen=True)
class Tree:
    root: Node
    last: Node  # where the search ended
    threshold: float  # from which a step passes

    @property
    def nodes(self) -> list[Node]:
        """Depth first, from the root."""
        return [self.root, *self.root.descendants()]

    def passes(self, node: Node) -> bool:
        return node.step_score >= self.threshold

    def is_solution(self, node: Node) -> bool:
        """Whether it ends a finished path on which every step has passed."""
        return node.is_finished and self.passes(node)

    def ends(self) -> Iterator[Node]:
        """The solutions, and one node for each path that got no further."""
        yield self.last
        for node in self.nodes:
            children = list(node.children.values())
            ends = filter(self.is_solution, children) if any(map(self.passes, children)) else children[:1]
            yield from (end for end in ends if end is not self.last)


def response_of(node: Node) -> Sample:
    """The whole response up to and with this step."""
    assert node.sample is not None and node.sample.response is not None
    return node.sample.response


def draw_until_passed(
    problem: Problem, siblings: int, attempts: int, threshold: float, max_tokens: int
) -> Search[Tree]:
    """Depth first. Where `attempts` draws of `siblings` steps all fail, it goes back to the last other that passed.

    It ends at its first solution, or with the draw that brings it to `max_tokens`.
    """
    root = Node()
    tree, waiting, tokens = Tree(root, last=root, threshold=threshold), [root], 0
    while waiting:
        if (node := waiting.pop()).is_finished or tokens >= max_tokens:
            return replace(tree, last=node)
        task = _next_step(problem, node)
        for _ in range(attempts):
            samples = yield [task] * siblings
            tokens += sum(sample.tokens for sample in samples)
            drawn = dict.fromkeys(add_step(node, sample) for sample in samples)
            if (passed := list(filter(tree.passes, drawn))) or tokens >= max_tokens:
                break
        waiting += sorted(passed, key=lambda child: child.is_finished)[::-1]
    return replace(tree, last=next(iter(node.children.values())))


def add_step(node: Node, sample: ScoredSolution) -> Node:
    """A draw that only ends the response keeps the score of the step before it. A right one needs no answer line."""
    if sample.solution.is_correct and sample.solution.answer is None:
        sample = replace(sample, solution=replace(sample.solution, answer=""))
    child = node.add(sample, "min")
    if child.steps == node.steps:
        child.step_score = min(child.step_score, node.step_score)
    return child


def _next_step(problem: Problem, node: Node) -> Task:
    """It goes on from the prefix's tokens where they are kept, and else from its text."""
    if node.sample and node.sample.response:
        return Task(problem, one_step=True, continues=node.sample.response.completion)
    return Task(problem, node.sample.solution.text if node.sample else "", one_step=True)
