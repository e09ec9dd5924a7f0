"""Prefix caching: keys and values that outlive a call, so that a search runs a prefix through a model only once.

The layers get only the tokens that are new. In attention, those read the keys and values of whole sequences.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedModel

from stepward.models.engine.attention import Layout
from stepward.models.engine.longrope import longrope_threshold
from stepward.models.engine.packing import Packing, Tokens, as_indices

_START = -1  # the slot before a sequence's first token


class PrefixCache:
    """A trie of one model's tokens. Once it is full it keeps what it has, since early tokens are shared the most."""

    def __init__(self, max_tokens: int) -> None:
        self.max_tokens = max_tokens
        self.slots: dict[tuple[int, int], int] = {}  # by the slot before and the token
        self.weights: dict[torch.dtype, Any] = {}  # the sampler's copies of the weights
        self._layers: list[Tensor] = []  # per layer [2, capacity, H, D]: keys and values

    def enter(self, sequence: Tokens) -> list[int]:
        """The slots of as many of the sequence's first tokens as there is room for."""
        slots, slot = [], _START
        for token in sequence:
            if (slot, token) not in self.slots and len(self.slots) == self.max_tokens:
                break
            slots.append(slot := self.slots.setdefault((slot, token), len(self.slots)))
        return slots

    def layer(self, number: int, like: Tensor) -> Tensor:
        """A layer with room for every slot. `like` is a key, [N, H, D]. -> [2, capacity, H, D]."""
        if number == len(self._layers):
            self._layers.append(like.new_empty(2, 0, *like.shape[1:]))
        if (capacity := self._layers[number].shape[1]) < len(self.slots):
            more = like.new_empty(2, min(2 * len(self.slots), self.max_tokens) - capacity, *like.shape[1:])
            self._layers[number] = torch.cat([self._layers[number], more], dim=1)
        return self._layers[number]


_open: list[defaultdict[PreTrainedModel, PrefixCache]] = []


@contextmanager
def prefix_caching(max_tokens: int) -> Iterator[None]:
    """Within it, each model keeps up to `max_tokens` tokens and the sampler's copies of it, and must not learn."""
    _open.append(defaultdict(lambda: PrefixCache(max_tokens)))
    try:
        yield
    finally:
        _open.pop()


def open_cache(model: PreTrainedModel) -> PrefixCache | None:
    """The model's cache, within `prefix_caching`."""
    return _open[-1][model] if _open else None


def without_cached(
    model: PreTrainedModel, packing: Packing, sequences: Sequence[Tokens], wanted: list[int]
) -> tuple[Layout, list[int]]:
    """The layout of the tokens that the model has to compute, and where the `wanted` ones of the packing are in it.

    The packing's paths are the ends of the `sequences`.
    """
    # With LongRoPE, a prefix's keys depend on how long the sequence gets.
    if (cache := open_cache(model)) is None or not cache.max_tokens or longrope_threshold(model):
        return packing, wanted
    layout = _CachedPacking(packing, sequences, wanted, cache)
    return layout, layout.wanted


class _CachedPacking:
    """A packing's new and wanted tokens. The keys and values of the others come from the cache."""

    def __init__(self, packing: Packing, sequences: Sequence[Tokens], wanted: list[int], cache: PrefixCache) -> None:
        self._packing, self._cache, self._layer = packing, cache, -1
        known = len(cache.slots)
        slots: dict[int, int] = {}  # of each token of the packing that has one
        for sequence, path in zip(sequences, packing.paths, strict=True):
            slots.update(zip(path, cache.enter(sequence)[len(sequence) - len(path) :], strict=False))
        cached = {place for place, slot in slots.items() if slot < known} - set(wanted)
        computed = [place for place in range(len(packing.tokens)) if place not in cached]
        new = [place for place, slot in slots.items() if slot >= known]
        packing.skip_queries(cached)
        renumbered = {place: index for index, place in enumerate(computed)}
        self.wanted = [renumbered[place] for place in wanted]

        device = packing.tokens.device
        self._computed = as_indices(computed, device)
        self._cached, self._new = (as_indices([row, [slots[at] for at in row]], device) for row in (list(cached), new))
        self.tokens, self.positions = packing.tokens[self._computed], packing.positions[self._computed]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        layer, size = self._cache.layer(self._layer, key), len(self._packing.tokens)
        queries, states = query.new_zeros(size, *query.shape[1:]), key.new_empty(2, size, *key.shape[1:])
        queries[self._computed], states[:, self._computed] = query, torch.stack([key, value])
        states[:, self._cached[0]] = layer[:, self._cached[1]]
        layer[:, self._new[1]] = states[:, self._new[0]]
        return self._packing.attend(queries, states[0], states[1], scale, window)[self._computed]
