"""An update's trees, laid out for learning: their steps as flat tensors, and their tokens as rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rewards.search.siblings import Tree, response_of
from rewards.search.tree import Node
from stepward.generation.generator import Sample


class Forest:
    """Nodes are numbered depth first, each tree's root before its steps. The tensors are [N], one entry a node.

    A row is a chain of steps, and the tokens before its first step are its prompt. So every step is in one row only.
    """

    def __init__(self, trees: Sequence[Tree], is_searched: bool = True) -> None:
        self.trees, self.is_searched = trees, is_searched  # or else merged from whole responses
        placed = [(tree, node) for tree in trees for node in tree.nodes]
        self.numbers = numbers = {node: number for number, (_, node) in enumerate(placed)}
        self.parents = torch.tensor([numbers[node.parent] if node.parent else len(placed) for _, node in placed])
        self.roots = torch.tensor([numbers[tree.root] for tree, _ in placed])
        self.draws = torch.tensor([float(node.draws) for _, node in placed])
        self.scores = torch.tensor([node.step_score * tree.passes(node) for tree, node in placed])  # 0 if rejected

        self.ends = [(tree, node) for tree in trees for node in tree.ends()]
        self.end_numbers = torch.tensor([numbers[node] for _, node in self.ends])
        self.end_counts = torch.tensor([float(node.draws if tree.is_solution(node) else 1) for tree, node in self.ends])

        self._chains: list[list[Node]] = []
        self.rows_by_tree: list[range] = []
        for tree in trees:
            first = len(self._chains)
            self._chains += _chains(tree.root)
            self.rows_by_tree.append(range(first, len(self._chains)))
        self.rows = list(map(_row, self._chains))
        self._steps = [node for chain in self._chains for node in chain]  # row after row
        self.token_nodes = torch.tensor([numbers[node] for node in self._steps for _ in _tokens(node)])  # [K]

    @cached_property
    def token_prefixes(self) -> Tensor:
        """For each token, a number below K that it shares with those after the same prefix. -> [K]."""
        return torch.tensor(list(_prefix_numbers(self._steps)))

    @property
    def generated_tokens(self) -> int:
        return sum(node.draws * len(_tokens(node)) for node in self._steps)

    def on_tokens(self, values: Tensor) -> Tensor:
        """Each step's value on all of its tokens. [N] -> [B, T]."""
        return self.in_rows(values[self.token_nodes])

    def in_rows(self, values: Tensor) -> Tensor:
        """A value for each token. [K] -> [B, T]."""
        return pad_sequence(list(values.split([row.cost for row in self.rows])), batch_first=True)

    def by_step(self, values: Tensor) -> Tensor:
        """Of the values on each step's tokens, the one that is furthest from 0. [B, T] -> [N]."""
        flat = torch.cat([row_values[: row.cost] for row_values, row in zip(values, self.rows, strict=True)])
        zeros = flat.new_zeros(len(self.parents))
        low, high = (zeros.scatter_reduce(0, self.token_nodes, flat, extreme) for extreme in ("amin", "amax"))
        return high.where(high >= -low, low)


def _chains(root: Node) -> Iterator[list[Node]]:
    """A chain follows the most visited child, and each other child begins a chain of its own."""
    starts = list(root.children.values())
    while starts:
        chain = [starts.pop()]
        while children := sorted(chain[-1].children.values(), key=lambda child: child.visits):
            chain.append(children.pop())
            starts += children
        yield chain


def _row(chain: Sequence[Node]) -> Sample:
    whole, start = response_of(chain[-1]), _start(chain[0])
    tokens, logprobs = whole.completion.tokens, whole.completion.logprobs
    completion = replace(whole.completion, tokens=tokens[start:], logprobs=logprobs[start:])
    return Sample(whole.solution, whole.prompt + tokens[:start], completion)


def _start(node: Node) -> int:
    """The index of a step's first token in its response."""
    return response_of(node.parent).cost if node.parent and node.parent.sample else 0


def _tokens(node: Node) -> Sequence[int]:
    return response_of(node).completion.tokens[_start(node) :]


def _prefix_numbers(steps: Sequence[Node]) -> Iterator[int]:
    """A prefix runs across steps, since the same tokens may end one response's step and not another's."""
    numbers: dict[object, int] = {}
    prefix_after: dict[Node | None, object] = {}
    for node in steps:
        prefix = prefix_after.get(node.parent, node.parent)
        for token in _tokens(node):
            number = numbers.setdefault(prefix, len(numbers))
            yield number
            prefix = number, token
        prefix_after[node] = prefix
