"""Sequences packed as a prefix tree: there is no padding, and a shared prefix is computed once."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import count, dropwhile, repeat
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stepward.models.engine.attention import attention_bias
from stepward.models.engine.causal_attention import ALIGNMENT, CausalAttention, attention_backends
from stepward.models.engine.masked_attention import masked_attention

Tokens = tuple[int, ...]

# Up to these lengths a mask is small, and lets one call take many branches wherever each of them begins.
_MASKED_KEYS, _MASKED_KEYS_AFTER_PREFIX = 256, 1024
_LENGTH_RATIO = 1.125  # between the longest and the shortest branch in a bucket of long ones
_BUCKET_KEYS = 1 << 18  # each branch gets a copy of its prefix's keys, so this bounds the copies of one call


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """How many tokens two sequences have in common at their start."""
    differences = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def token_batches(sequences: Sequence[Tokens], max_tokens: int, max_rows: int | None = None) -> list[list[int]]:
    """Indices of the sequences, in batches that pack into `max_tokens`. A longer sequence goes alone."""
    batches: list[list[int]] = []
    size = 0
    for index in sorted(range(len(sequences)), key=sequences.__getitem__):
        sequence = sequences[index]
        added = len(sequence) - shared_length(sequences[batches[-1][-1]], sequence) if batches else 0
        if batches and size + added <= max_tokens and len(batches[-1]) != max_rows:
            batches[-1].append(index)
            size += added
        else:
            batches.append([index])
            size = len(sequence)
    return batches


class _Branch(NamedTuple):
    """The tokens of a sequence after the prefix that it shares with another."""

    tail: list[int]  # their indices in the packed row
    path: list[int]  # those of the whole sequence


@dataclass(frozen=True)
class _Bucket:
    """Branches of about the same length, padded so that attention takes them in one call."""

    queries: Tensor  # [B, Q] index of each query in the packed row
    keys: Tensor  # [B, K] index of the key at each position
    is_short: bool  # short branches get a mask each, and long ones are aligned by position and need none


class Packing:
    """A layout of whole sequences, each of which adds a branch to the tree.

    With `offset`, the sequences follow that many earlier tokens, whose keys and values `attend` must be given in
    front of the sequences' own. Sequences of different `kinds` share nothing.
    """

    def __init__(
        self, sequences: Sequence[Tokens], device: torch.device, offset: int = 0, kinds: Sequence[int] = ()
    ) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        self.paths: list[list[int]] = [[] for _ in sequences]  # where each sequence's tokens are in the row
        self._branches: list[_Branch] = []
        previous: tuple[int, Tokens] = (0, ())
        path: list[int] = []
        for kind, sequence, index in sorted(zip(kinds or repeat(0), sequences, count(), strict=False)):
            shared = shared_length(previous[1], sequence) if kind == previous[0] else 0
            tail = list(range(len(tokens), len(tokens) + len(sequence) - shared))
            tokens += sequence[shared:]
            positions += range(offset + shared, offset + len(sequence))
            self.paths[index] = path = path[:shared] + tail
            previous = kind, sequence
            self._branches.append(_Branch(tail, path))

        self.tokens = as_indices(tokens, device)
        self.positions = as_indices(positions, device)
        self._offset = offset
        self._fill_buckets(self._branches)

    def skip_queries(self, places: Container[int]) -> None:
        """Say that nobody reads the outputs at these places. Attention leaves out those that begin a branch."""
        self._fill_buckets([_Branch([*dropwhile(places.__contains__, tail)], path) for tail, path in self._branches])

    def _fill_buckets(self, all_branches: Sequence[_Branch]) -> None:
        offset, device, groups = self._offset, self.tokens.device, defaultdict(list)
        for branch in all_branches:
            if branch.tail:
                groups[_bucket_key(len(branch.tail), offset + len(branch.path))].append(branch)
        self._buckets: list[_Bucket] = []
        outputs, done = [0] * len(self.tokens), 0  # where each token's output is among those of all buckets
        for (start, _), group in groups.items():
            rows = max(1, _BUCKET_KEYS // (offset + max(len(branch.path) for branch in group)))
            for branches in (group[at : at + rows] for at in range(0, len(group), rows)):
                # A long branch has a query at each position from `start` on. Those in its prefix are thrown away.
                leads = [0 if start is None else offset + len(path) - len(tail) - start for tail, path in branches]
                rows_of_queries = (tail[:1] * lead + tail for (tail, _), lead in zip(branches, leads, strict=True))
                queries = padded(rows_of_queries, device)
                keys = padded(([*range(offset), *(offset + place for place in path)] for _, path in branches), device)
                self._buckets.append(_Bucket(queries, keys, is_short=start is None))
                for (tail, _), lead in zip(branches, leads, strict=True):
                    outputs[tail[0] : tail[-1] + 1] = range(done + lead, done + lead + len(tail))
                    done += queries.shape[1]
        self._outputs = as_indices(outputs, device)
        self._biases: dict[tuple[int, int | None], Tensor] = {}
        self._causal = CausalAttention(max(bucket.keys.shape[1] for bucket in self._buckets))

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        outputs = []
        with attention_backends(query):
            for number, bucket in enumerate(self._buckets):
                keys, values = take(key, bucket.keys), take(value, bucket.keys)
                if bucket.is_short:
                    # The query heads that share a key head go in as extra queries, so keys are never repeated.
                    queries, bias = take(query, bucket.queries).flatten(2, 3), self._bias(number, query, window)
                    output = masked_attention(queries, keys, values, bias, scale)
                    output = output.unflatten(2, (-1, query.shape[2])).transpose(1, 2)
                else:
                    output = self._causal(take(query.flatten(1, 2), bucket.queries), keys, values, scale, window)
                    output = output.transpose(1, 2).unflatten(2, query.shape[1:3])
                outputs.append(output.flatten(0, 1))
        return torch.cat(outputs).index_select(0, self._outputs)

    def _bias(self, number: int, query: Tensor, window: int | None) -> Tensor:
        """The mask of a bucket of short branches, which all layers share. -> [B, 1, Q * G, K]."""
        if (number, window) not in self._biases:
            bucket = self._buckets[number]
            positions = self.positions[bucket.queries].repeat_interleave(query.shape[2], dim=1)
            key_positions = torch.arange(bucket.keys.shape[1], device=query.device)
            self._biases[number, window] = attention_bias(positions, key_positions, window).to(query)[:, None]
        return self._biases[number, window]


def _bucket_key(queries: int, keys: int) -> tuple[int | None, int]:
    """The position of the first query in a branch's bucket, or None if it is short, and the class of its length."""
    is_mostly_prefix = 2 * queries < keys
    if keys <= (_MASKED_KEYS_AFTER_PREFIX if is_mostly_prefix else _MASKED_KEYS):
        return None, max(queries, 8).bit_length()
    start = (keys - queries) // ALIGNMENT * ALIGNMENT if is_mostly_prefix else 0
    return start, int(math.log(max(keys - start, ALIGNMENT), _LENGTH_RATIO))


def padded(rows: Iterable[Sequence[int]], device: torch.device) -> Tensor:
    """Rows as one tensor, each filled up with its last entry."""
    rows = list(rows)
    width = max(map(len, rows))
    return as_indices([[*row, *[row[-1]] * (width - len(row))] for row in rows], device)


def as_indices(numbers: Sequence[int] | Sequence[Sequence[int]], device: torch.device) -> Tensor:
    """`torch.tensor` reads a list more slowly than numpy does, and waits for a GPU to finish its work."""
    return torch.from_numpy(np.array(numbers, dtype=np.int64)).to(device, non_blocking=device.type == "cuda")


def take(states: Tensor, index: Tensor) -> Tensor:
    """Packed states in the order that attention wants. [N, H, ...], [B, L] -> [B, H, L, ...]."""
    return states.index_select(0, index.flatten()).unflatten(0, index.shape).transpose(1, 2)
