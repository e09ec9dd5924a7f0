"""The sampler's keys and values, and the two layouts that use them: reading prompts, and one decode step."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stepward.engine.attention import attention_bias
from stepward.engine.packing import Packing, Tokens, padded, take

_GROWTH = 32  # positions added to the rows when they run out


class Cache:
    """The beginning that all prompts share, stored once, and a row for the rest of each live sequence."""

    def __init__(self, rows: int, prefix: Sequence[Tensor]) -> None:
        self.prefix = prefix  # per layer [2, P, H, D]: keys and values
        self.prefix_length = prefix[0].shape[1] if prefix else 0
        self.rows = rows  # may be lowered; each layer follows when it next grows
        self._layers: list[Tensor] = []  # per layer [2, rows, H, capacity, D]

    def layer(self, number: int, length: int, like: Tensor) -> Tensor:
        """A layer's rows up to `length` positions. `like` is a key, [N, H, D]. -> [2, rows, H, length, D]."""
        if number == len(self._layers):
            self._layers.append(like.new_zeros(2, self.rows, like.shape[1], 0, like.shape[2]))
        if (missing := length - self._layers[number].shape[3]) > 0:
            # Zeros, not empty memory: a masked position still takes part in a product, and 0 * NaN is NaN.
            kept = self._layers[number][:, : self.rows]
            self._layers[number] = torch.nn.functional.pad(kept, (0, 0, 0, missing + _GROWTH))
        return self._layers[number][:, :, :, :length]

    def move(self, source: int, target: int, length: int) -> None:
        for layer in self._layers:
            layer[:, target, :, :length] = layer[:, source, :, :length]


class Prefix(Packing):
    """Reads the beginning that all prompts share, and keeps its keys and values."""

    def __init__(self, tokens: Tokens, device: torch.device) -> None:
        super().__init__([tokens], device)
        self.layers: list[Tensor] = []

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self.layers.append(torch.stack([key, value]))
        return super().attend(query, key, value, scale, window)


class Prefill(Packing):
    """Reads prompts, less the shared beginning, into the cache's rows from `first_row` on."""

    def __init__(self, prompts: Sequence[Tokens], cache: Cache, first_row: int, device: torch.device) -> None:
        super().__init__(prompts, device, cache.prefix_length)
        self._cache, self._rows = cache, slice(first_row, first_row + len(prompts))
        self._index = padded(self.paths, device)
        self._layer = -1

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        keys, values = self._cache.layer(self._layer, self._index.shape[1], key)
        keys[self._rows], values[self._rows] = take(key, self._index), take(value, self._index)
        if self._cache.prefix:
            key, value = torch.cat([self._cache.prefix[self._layer], torch.stack([key, value])], dim=1)
        return super().attend(query, key, value, scale, window)


class Decode:
    """One new token for each of the cache's first rows, which hold `lengths` positions each."""

    def __init__(self, tokens: list[int], lengths: list[int], cache: Cache, device: torch.device) -> None:
        self.tokens = torch.tensor(tokens, device=device)
        self._columns = torch.tensor(lengths, device=device)
        self.positions = self._columns + cache.prefix_length
        self._rows = torch.arange(len(tokens), device=device)
        self._cache, self._length = cache, max(lengths) + 1
        self._biases: dict[int | None, Tensor] = {}
        self._layer = -1

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        shared = self._cache.prefix_length
        keys, values = self._cache.layer(self._layer, self._length, key)[:, : len(query)]
        keys[self._rows, :, self._columns], values[self._rows, :, self._columns] = key, value
        if window not in self._biases:
            key_positions = torch.arange(shared + self._length, device=query.device)
            self._biases[window] = attention_bias(self.positions, key_positions, window)[:, None, None]

        # Scores can be large, and in bfloat16 their rounding would show in the log-probs.
        with torch.autocast(query.device.type, enabled=False):
            query = query.float() * scale
            scores = query @ keys.float().mT
            if shared:  # all rows meet the shared beginning in one product, so it is read from memory once
                shared_keys, shared_values = self._cache.prefix[self._layer].transpose(1, 2)
                scores = torch.cat([_by_head(query, shared_keys.float().mT), scores], dim=-1)
            weights = scores.add_(self._biases[window]).softmax(-1).to(value.dtype)
            output = weights[..., shared:] @ values
            return output.add_(_by_head(weights[..., :shared], shared_values)) if shared else output


def _by_head(rows: Tensor, matrices: Tensor) -> Tensor:
    """Each head's rows times that head's matrix. [N, H, G, A], [H, A, B] -> [N, H, G, B]."""
    return torch.bmm(rows.transpose(0, 1).flatten(1, 2), matrices).unflatten(1, (len(rows), -1)).transpose(0, 1)
