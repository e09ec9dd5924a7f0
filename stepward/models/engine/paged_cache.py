"""The sampler's KV cache on a CPU: pages of positions, which the attention kernel reads where they lie.

A row grows by a page at a time, and is read only as far as it goes. Prompts that begin alike share their full pages.
"""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from stepward.models.engine import kernels
from stepward.models.engine.kernels import PAGE
from stepward.models.engine.packing import Packing, Tokens, as_indices

_CPU = torch.device("cpu")


class PagedCache:
    """`table[row, i]` is the page of a live row's positions from i * PAGE on. A page that no row lists is free."""

    def __init__(self, rows: int, prefix: Sequence[Tensor], max_length: int) -> None:
        self.prefix = prefix  # per layer [2, P, H, D]: keys and values
        self.prefix_length = prefix[0].shape[1] if prefix else 0
        self.rows = rows
        self.table = np.full((rows, 0), -1, dtype=np.int64)
        self._prefix_pages = self.prefix_length // PAGE  # the first pages, which are never free
        self._capacity = 0
        # Room that is never written takes no memory, but counts against a limit on it, as in `stepward doctor`.
        self._max_capacity = rows * ceil(max_length / PAGE)
        self._layers: list[Tensor] = []

    def prefill(self, prompts: Sequence[Tokens], first_row: int, device: torch.device) -> Packing:
        """The layout that writes prompts, given without the shared prefix, to the rows from `first_row` on."""
        return _Prefill(prompts, self, first_row)

    def decode(self, tokens: list[int], lengths: list[int], groups: list[int]) -> "_Decode":
        """The layout of one more token in each of the first rows, after `lengths` positions of its own.

        Rows with the same number in `groups` hold the same tokens, and only one of them is computed.
        """
        positions, rows = np.array(lengths, dtype=np.int64) + self.prefix_length, np.arange(len(tokens))
        columns, places = np.divmod(positions, PAGE)
        if len(full := rows[places == 0]):
            self._widen(columns.max() + 1)
            self.table[full, columns[full]] = self._free_pages(len(full), len(rows))
        return _Decode(tokens, positions, self.table[rows, columns] * PAGE + places, groups, self)

    def move(self, sources: list[int], targets: list[int], length: int) -> None:
        self.table[targets] = self.table[sources]

    def admit(self, paths: Sequence[list[int]], first_row: int) -> tuple[list[int], list[int]]:
        """Give pages to new rows, and return the tokens to write and their slots.

        A path has the index of each token of a prompt, and equal indices mean equal prefixes.
        """
        shared, sources, places = self._prefix_pages, list[int](), list[int]()
        numbers: dict[tuple[int, int], int] = {}  # of the new pages, by their last token and their owner
        rows = []
        for row, path in enumerate(paths):
            rows.append(numbered := list[int]())
            for start in range(shared * PAGE, len(path), PAGE):
                tokens = path[start : start + PAGE]
                key = tokens[-1], -1 if len(tokens) == PAGE else row  # a row goes on writing in a page with room
                if key not in numbers:
                    sources += tokens
                    places += range(len(numbers) * PAGE, len(numbers) * PAGE + len(tokens))
                numbered.append(numbers.setdefault(key, len(numbers)))
        pages = self._free_pages(len(numbers), first_row).tolist()
        self._widen(shared + max(map(len, rows)))
        for entries, numbered in zip(self.table[first_row:], rows, strict=False):
            listed = [*range(shared), *(pages[number] for number in numbered)]
            entries[:] = listed + [-1] * (len(entries) - len(listed))
        return sources, [pages[place // PAGE] * PAGE + place % PAGE for place in places]

    def layer(self, number: int, like: Tensor) -> Tensor:
        """A layer's pages. `like` is a key, [N, H, D]."""
        if number == len(self._layers):
            self._layers.append(kernels.new_pages(self._capacity, like))
            if self._prefix_pages:
                slots = torch.arange(self._prefix_pages * PAGE)
                kernels.store(self._layers[number], self.prefix[number][0], self.prefix[number][1], slots, slots)
        if len(old := self._layers[number]) < self._capacity:
            self._layers[number] = kernels.new_pages(self._capacity, like)
            self._layers[number][: len(old)] = old
        return self._layers[number]

    def _widen(self, columns: int) -> None:
        if (more := columns - self.table.shape[1]) > 0:
            self.table = np.pad(self.table, ((0, 0), (0, more)), constant_values=-1)

    def _free_pages(self, count: int, live_rows: int) -> np.ndarray:
        """The lowest ones, because a page takes no memory until it is first written."""
        listed = self.table[:live_rows]
        is_free = np.arange(self._capacity + self._prefix_pages + count) >= self._prefix_pages
        is_free[listed[listed >= 0]] = False
        pages = np.flatnonzero(is_free)[:count]
        if pages[-1] >= self._capacity:
            needed = int(pages[-1]) + 1
            self._capacity = max(needed, min(2 * (needed + len(self.table)), self._max_capacity))
        return pages


class _Prefill(Packing):
    def __init__(self, prompts: Sequence[Tokens], cache: PagedCache, first_row: int) -> None:
        super().__init__(prompts, _CPU, offset := cache.prefix_length)
        paths = [[*range(offset), *(offset + place for place in path)] for path in self.paths]
        self._sources, self._slots = as_indices(cache.admit(paths, first_row), _CPU)
        self._cache, self._layer = cache, -1

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        if self._cache.prefix:
            key, value = torch.cat([self._cache.prefix[self._layer], torch.stack([key, value])], dim=1)
        kernels.store(self._cache.layer(self._layer, key), key, value, self._sources, self._slots)
        return super().attend(query, key, value, scale, window)


class _Decode:
    """It has the first row of each group, and writes that row's key and value to the pages of the whole group."""

    def __init__(
        self, tokens: list[int], positions: np.ndarray, slots: np.ndarray, groups: list[int], cache: PagedCache
    ) -> None:
        _, firsts, sources = np.unique(groups, return_index=True, return_inverse=True)
        self.tokens, self.positions = as_indices(tokens, _CPU)[firsts], torch.from_numpy(positions[firsts])
        self.sources, self._slots = torch.from_numpy(sources), torch.from_numpy(slots)  # one for each row
        self._table = torch.from_numpy(cache.table[firsts])
        self._cache, self._layer = cache, -1

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        pages = self._cache.layer(self._layer, key)
        kernels.store(pages, key, value, self.sources, self._slots)
        return kernels.attend(query, pages, self._table, self.positions, scale, window)
