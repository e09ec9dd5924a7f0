"""The sampler's KV cache on a GPU, or on a CPU without kernels, and the layouts of a prefill and a decode step."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from stepward.models.engine import gpu_ops
from stepward.models.engine.attention import attention_bias
from stepward.models.engine.causal_attention import attention_backends
from stepward.models.engine.masked_attention import masked_attention
from stepward.models.engine.packing import Packing, Tokens, as_indices, padded, take
from stepward.runtime.devices import autocast

# When the rows run out they grow by once to twice this many positions. On a GPU that costs a new CUDA graph.
_GROWTH, _GPU_GROWTH = 16, 48


class KVCache:
    """The prefix that all prompts share is stored once, and each live sequence has a row for the rest."""

    def __init__(self, rows: int, prefix: Sequence[Tensor]) -> None:
        self.prefix = prefix  # per layer [2, P, H, D]: keys and values
        self.prefix_length = prefix[0].shape[1] if prefix else 0
        self.rows = rows  # may be lowered; each layer follows when it next grows
        self._layers: list[Tensor] = []  # per layer [2, rows, H, capacity, D]

    def prefill(self, prompts: Sequence[Tokens], first_row: int, device: torch.device) -> Packing:
        return Prefill(prompts, self, first_row, device)

    def layer(self, number: int, length: int, like: Tensor) -> Tensor:
        """A layer with room for `length` positions. `like` is a key, [N, H, D]. -> [2, rows, H, capacity, D]."""
        if number == len(self._layers):
            self._layers.append(like.new_zeros(2, self.rows, like.shape[1], 0, like.shape[2]))
        self._grow(number, length)
        return self._layers[number]

    def reserve(self, length: int) -> int:
        """Make room for `length` positions in every layer, and return how many there is room for."""
        for number in range(len(self._layers)):
            self._grow(number, length)
        return self._layers[0].shape[3]

    def move(self, sources: list[int], targets: list[int], length: int) -> None:
        source, target = as_indices([sources, targets], self._layers[0].device)
        for layer in self._layers:
            used = layer[:, :, :, :length]
            used.index_copy_(1, target, used.index_select(1, source))

    def _grow(self, number: int, length: int) -> None:
        layer = self._layers[number]
        if length > layer.shape[3]:
            step = _GPU_GROWTH if layer.is_cuda else _GROWTH
            capacity = (length // step + 2) * step
            # Zeros, not empty memory: a masked position still takes part in a matmul, and 0 * NaN is NaN.
            self._layers[number] = torch.nn.functional.pad(layer[:, : self.rows], (0, 0, 0, capacity - layer.shape[3]))


class Prefix(Packing):
    """Prefills the prefix that all prompts share, and keeps its keys and values."""

    def __init__(self, tokens: Tokens, device: torch.device) -> None:
        super().__init__([tokens], device)
        self.layers: list[Tensor] = []

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self.layers.append(torch.stack([key, value]))
        return super().attend(query, key, value, scale, window)


class Prefill(Packing):
    """Prefills prompts, without the shared prefix, into the cache's rows from `first_row` on."""

    def __init__(self, prompts: Sequence[Tokens], cache: KVCache, first_row: int, device: torch.device) -> None:
        super().__init__(prompts, device, cache.prefix_length)
        self._cache, self._rows = cache, slice(first_row, first_row + len(prompts))
        self._index = padded(self.paths, device)
        self._layer = -1

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        length = self._index.shape[1]
        layer = self._cache.layer(self._layer, length, key)
        layer[1, self._rows, :, :length] = take(value, self._index)
        layer[0, self._rows, :, :length] = take(key, self._index)
        if self._cache.prefix:
            key, value = torch.cat([self._cache.prefix[self._layer], torch.stack([key, value])], dim=1)
        return super().attend(query, key, value, scale, window)


class Decode:
    """One new token for each of the cache's first rows, in its column there. All columns are below `length`."""

    def __init__(self, tokens: Tensor, columns: Tensor, length: int, cache: KVCache) -> None:
        self.tokens, self._columns, self._length, self._cache = tokens, columns, length, cache
        self.positions = columns + cache.prefix_length
        self._rows = torch.arange(len(tokens), device=tokens.device)
        self._biases: dict[int | None, Tensor] = {}
        self._layer = -1

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self._layer += 1
        layer = self._cache.layer(self._layer, self._length, key)
        if window not in self._biases:
            key_positions = torch.arange(self._cache.prefix_length + self._length, device=query.device)
            self._biases[window] = attention_bias(self.positions, key_positions, window).to(query)[:, None, None]
        (keys, values), bias = layer[:, : len(query), :, : self._length], self._biases[window]
        keys[self._rows, :, self._columns], values[self._rows, :, self._columns] = key, value
        with autocast(query.device, torch.float32), attention_backends(query):
            if gpu_ops.is_gpu(query.device) and not self._cache.prefix:  # the heads of a group go in as its queries
                return masked_attention(query, keys, values, bias, scale)
            return self._by_matmuls(query, keys, values, bias, scale)

    def _by_matmuls(self, query: Tensor, keys: Tensor, values: Tensor, bias: Tensor, scale: float) -> Tensor:
        shared = self._cache.prefix_length
        scores = _scores(query.flatten(0, 1), keys.flatten(0, 1).mT).unflatten(0, query.shape[:2])
        if shared:  # one matmul serves all rows for the shared prefix, so it is read from memory once
            shared_keys, shared_values = self._cache.prefix[self._layer].transpose(1, 2)
            scores = torch.cat([_by_head(_scores, query, shared_keys.mT), scores], dim=-1)
        weights = torch.add(bias, scores, alpha=scale).softmax(-1)
        output = weights[..., shared:].to(values.dtype) @ values
        if shared:
            output += _by_head(torch.bmm, weights[..., :shared].to(values.dtype), shared_values)
        return output


def _scores(queries: Tensor, keys: Tensor) -> Tensor:
    """[B, Q, D], [B, D, K] -> [B, Q, K] in float32: in bfloat16 their rounding would show in the log-probs."""
    if queries.is_cuda and queries.dtype != torch.float32:
        return torch.bmm(queries, keys, out_dtype=torch.float32)
    return torch.bmm(queries.float(), keys.float())


def _by_head(matmul: Callable[[Tensor, Tensor], Tensor], rows: Tensor, matrices: Tensor) -> Tensor:
    """Each head's rows times that head's matrix. [N, H, G, A], [H, A, B] -> [N, H, G, B]."""
    return matmul(rows.transpose(0, 1).flatten(1, 2), matrices).unflatten(1, (len(rows), -1)).transpose(0, 1)
