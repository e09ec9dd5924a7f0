"""Sampling with continuous batching: a finished row is dropped at once, and a waiting prompt takes its place."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import torch
from peft import PeftModel
from torch import Tensor
from transformers import PreTrainedModel

from stepward.config import SamplingConfig
from stepward.models.engine import gpu_ops
from stepward.models.engine.attention import Layout, model_inputs
from stepward.models.engine.cuda_graphs import CUDAGraphDecoder, EagerDecoder
from stepward.models.engine.fallback import generate_with_transformers
from stepward.models.engine.forward import backbone_of, enable_packing, next_token_logits, without_wrapper
from stepward.models.engine.fused import fused_backbone
from stepward.models.engine.kernels import has_kernels
from stepward.models.engine.kv_cache import KVCache, Prefix
from stepward.models.engine.longrope import longrope_threshold
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.engine.packing import Tokens, shared_length
from stepward.models.engine.paged_cache import PagedCache
from stepward.models.engine.prefix_cache import open_cache, without_cached
from stepward.models.engine.sampling import Completion, Decoding, Request, SequenceState, append_next_tokens
from stepward.models.engine.weights import free_memory, replacing_linears, sampling_linears
from stepward.runtime.devices import autocast, on_cpu
from stepward.runtime.progress import progress_bar

ValueHead = Callable[[Tensor], Tensor]  # [N, D] -> [N]
Backbone = Callable[[Layout], Tensor]  # -> [N, D]
Decoder = Callable[[list[int], list[int]], Tensor]  # each row's next token and cached length -> [N, D]
Cache = KVCache | PagedCache
Numbered = tuple[int, SequenceState]  # with the index of its request

_PREFILL_TOKENS = 4096 if on_cpu() else 16_384  # bounds the activations of a prefill
_SHORTEST_GPU_PREFIX = 128  # a shorter one goes into every row, so that attention is one operator and not twelve

_CACHE_SHARE = 2 / 3  # of the free memory. A prefill needs some of the rest


@dataclass(frozen=True)
class Sampler:
    model: PreTrainedModel | PeftModel
    stop_ids: Collection[int]
    batch_size: int = SamplingConfig.batch_size
    dtype: torch.dtype | None = None  # to compute in; by default that of the weights

    @torch.no_grad()
    def sample(
        self,
        requests: Sequence[Request],
        decoding: Decoding,
        value_head: ValueHead | None = None,
        desc: str | None = None,
    ) -> list[Completion]:
        """A completion for each request. Neighbouring requests compute a shared prefix only once."""
        if not requests:
            return []
        model = without_wrapper(self.model)
        dtype, rows = self.dtype or model.dtype, min(self.batch_size, len(requests))
        sequences = list(enumerate(SequenceState(request, self.stop_ids) for request in requests))
        completions: dict[int, Completion] = {}
        was_training = model.training
        if was_training or open_cache(model) is None:  # a search's every round would walk all modules
            model.eval()
        try:
            with _prepared(model, dtype, rows) as backbone, progress_bar(desc, len(requests), "response") as bar:
                rows = min(rows, _rows_that_fit(model, requests, dtype))
                if backbone is not None:
                    done = _generate(model, backbone, sequences, rows, decoding, value_head)
                else:
                    # With LongRoPE, `generate` would give all rows the frequencies of the longest.
                    batch_size = 1 if longrope_threshold(model) else rows
                    done = generate_with_transformers(model, iter(sequences), batch_size, decoding)
                for index, sequence in done:
                    completions[index] = sequence.completion()
                    bar.update()
        finally:
            if was_training:
                model.train()
        return [completions[index] for index in range(len(requests))]


@contextmanager
def _prepared(model: PreTrainedModel, dtype: torch.dtype, rows: int) -> Iterator[Backbone | None]:
    """Ready the model to compute in `dtype`, and give its fastest backbone, or None if it cannot be packed."""

    def unfused(layout: Layout) -> Tensor:
        return backbone_of(model)(**model_inputs(layout)).last_hidden_state[0]

    is_packed, cache = enable_packing(model), open_cache(model)
    # Later calls may have more rows, and oneDNN lays out weights for a single row in a way that suits no others.
    prepared, rows = ({}, rows) if cache is None else (cache.weights, max(rows, 2))
    if dtype not in prepared:
        with autocast(model.device, dtype), upcast_matmuls(dtype):
            fused = fused_backbone(backbone_of(model), dtype, rows) if is_packed else None
        prepared[dtype] = fused, sampling_linears(model.get_output_embeddings() if fused else model, dtype, rows)
    fused, linears = prepared[dtype]
    with replacing_linears(linears), autocast(model.device, dtype), upcast_matmuls(dtype):
        yield (fused or unfused) if is_packed else None


def _rows_that_fit(model: PreTrainedModel, requests: Sequence[Request], dtype: torch.dtype) -> int:
    """With their KV cache and their logits, if every response reaches its length limit."""
    config, prompts = model.config.get_text_config(), [request.prompt for request in requests]
    heads, width = getattr(config, "num_attention_heads", 1), config.hidden_size
    keys = (getattr(config, "num_key_value_heads", None) or heads) * (
        getattr(config, "head_dim", None) or width // heads
    )
    shared = shared_length(min(prompts), max(prompts))
    length = max(len(request.prompt) + request.max_new_tokens for request in requests)
    length -= shared if shared >= _SHORTEST_GPU_PREFIX else 0
    row = length * config.num_hidden_layers * 2 * keys * dtype.itemsize + 16 * config.vocab_size
    return max(1, int(_CACHE_SHARE * free_memory(model.device) / row))


def _generate(
    model: PreTrainedModel,
    backbone: Backbone,
    sequences: list[Numbered],
    rows: int,
    decoding: Decoding,
    value_head: ValueHead | None,
) -> Iterator[Numbered]:
    """Yield each sequence when it is done.

    When a sequence passes LongRoPE's threshold, all of its KV cache is out of date. It then waits for a second
    batch, of long sequences alone, which prefills it anew.
    """
    threshold = longrope_threshold(model) or math.inf
    if short := [entry for entry in sequences if len(entry[1].request.prompt) <= threshold]:
        batch = _Batch(model, backbone, short, rows, decoding, value_head, threshold)
        yield from (entry for entry in batch.run() if entry[1].done)
    if long := [entry for entry in sequences if not entry[1].done]:
        # A prefix that was prefilled alone would get the short frequencies.
        yield from _Batch(model, backbone, long, rows, decoding, value_head, math.inf).run(caches_prefix=False)


class _Batch:
    """The sequences being decoded. The one at `live[i]` has row i of the KV cache."""

    def __init__(
        self,
        model: PreTrainedModel,
        backbone: Backbone,
        sequences: list[Numbered],
        rows: int,
        decoding: Decoding,
        value_head: ValueHead | None,
        max_length: float,
    ) -> None:
        self.model, self.backbone = model, backbone
        self.sequences, self.rows = sequences, min(rows, len(sequences))
        self.decoding, self.value_head, self.max_length = decoding, value_head, max_length
        self.prompts = [sequence.request.prompt + tuple(sequence.tokens) for _, sequence in sequences]
        self.live: list[Numbered] = []
        self.started = 0
        self._groups: dict[int, int] = {}  # for each request, one that had the same tokens at the last step

    def run(self, caches_prefix: bool = True) -> Iterator[Numbered]:
        """Yield each sequence when it is done, or longer than `max_length`."""
        cache, decoder = self._new_cache(self._prefill_prefix() if caches_prefix else [])
        while self.live or self.started < len(self.prompts):
            if count := self._admissible(cache):
                self._prefill(count, cache)
            else:
                self._decode(decoder, cache)
            yield from self._retire(cache)
            # The few longest responses come last, and only their rows need to grow.
            cache.rows = min(self.rows, len(self.live) + len(self.prompts) - self.started)

    def _new_cache(self, prefix: list[Tensor]) -> tuple[Cache, Decoder]:
        if has_kernels(device := self.model.device, self.model.dtype):
            longest = max(len(s.request.prompt) + s.request.max_new_tokens for _, s in self.sequences)
            paged = PagedCache(self.rows, prefix, longest)
            return paged, partial(self._decode_distinct, paged)
        dense = KVCache(self.rows, prefix)
        return dense, (CUDAGraphDecoder if device.type == "cuda" else EagerDecoder)(self.backbone, dense, device)

    def _prefill_prefix(self) -> list[Tensor]:
        """The keys and values of the prefix that all prompts share, for each layer."""
        prompts = self.prompts
        # Each prompt keeps a token of its own, whose output predicts the response's first token.
        length = min(shared_length(min(prompts), max(prompts)), min(map(len, prompts)) - 1)
        if length < (_SHORTEST_GPU_PREFIX if gpu_ops.is_gpu(self.model.device) else 1):
            return []
        prefix = Prefix(prompts[0][:length], self.model.device)
        self.backbone(without_cached(self.model, prefix, [prompts[0][:length]], [length - 1])[0])
        return prefix.layers

    def _admissible(self, cache: Cache) -> int:
        """How many waiting requests to start now. Those with one prompt start together, and tiny prefills wait."""
        free, waiting = self.rows - len(self.live), len(self.prompts) - self.started
        if free < min(waiting, max(1, self.rows // 8)):
            return 0
        prompts = self.prompts[self.started : self.started + self.rows + 1]
        count = tokens = 0
        for index, prompt in enumerate(prompts[: min(free, waiting)]):
            tokens += len(prompt) - (shared_length(prompts[index - 1], prompt) if index else cache.prefix_length)
            if count and tokens > _PREFILL_TOKENS:
                break
            if index + 1 == waiting or prompts[index + 1] != prompt:
                count = index + 1
        # Waiting for room for all of a prompt's samples is not worth more than half of the rows.
        return count or (min(free, waiting) if 2 * free >= self.rows else 0)

    def _prefill(self, count: int, cache: Cache) -> None:
        admitted = self.sequences[self.started : self.started + count]
        sequences = [sequence for _, sequence in admitted]
        prompts = self.prompts[self.started : self.started + count]
        suffixes = [prompt[cache.prefix_length :] for prompt in prompts]
        prefill = cache.prefill(suffixes, len(self.live), self.model.device)
        layout, ends = without_cached(self.model, prefill, prompts, [path[-1] for path in prefill.paths])
        self._extend(sequences, self.backbone(layout)[ends])
        firsts: dict[Tokens, int] = {}
        for (index, _), prompt in zip(admitted, prompts, strict=True):
            self._groups[index] = firsts.setdefault(prompt, index)
        self.live += admitted
        self.started += count

    def _decode(self, decoder: Decoder, cache: Cache) -> None:
        sequences = [sequence for _, sequence in self.live]
        tokens = [sequence.tokens[-1] for sequence in sequences]
        lengths = [_cached_length(sequence, cache) for sequence in sequences]
        self._extend(sequences, decoder(tokens, lengths))

    def _decode_distinct(self, cache: PagedCache, tokens: list[int], lengths: list[int]) -> Tensor:
        """A prompt's samples are computed as one row for as long as they draw the same tokens."""
        firsts: dict[tuple[int, int], int] = {}
        for (index, _), token in zip(self.live, tokens, strict=True):
            self._groups[index] = firsts.setdefault((self._groups[index], token), index)
        layout = cache.decode(tokens, lengths, [self._groups[index] for index, _ in self.live])
        return self.backbone(layout)[layout.sources]

    def _retire(self, cache: Cache) -> Iterator[Numbered]:
        """Yield the finished sequences, and move the last live ones into their rows of the KV cache."""
        leaves = [s.done or len(s.request.prompt) + len(s.tokens) > self.max_length for _, s in self.live]
        done = [row for row in range(len(self.live)) if leaves[row]]
        yield from (self.live[row] for row in done)
        kept = len(self.live) - len(done)
        if holes := [row for row in done if row < kept]:
            movers = [row for row in range(kept, len(self.live)) if not leaves[row]]
            cache.move(movers, holes, max(_cached_length(self.live[row][1], cache) for row in movers))
            for hole, mover in zip(holes, movers, strict=True):
                self.live[hole] = self.live[mover]
        del self.live[kept:]

    def _extend(self, sequences: list[SequenceState], hidden: Tensor) -> None:
        values = None if self.value_head is None else self.value_head(hidden)
        append_next_tokens(sequences, next_token_logits(self.model, hidden), self.decoding, values)


def _cached_length(sequence: SequenceState, cache: Cache) -> int:
    """A sequence's positions in the KV cache: all but the shared prefix and the token that was sampled last."""
    return len(sequence.request.prompt) - cache.prefix_length + len(sequence.tokens) - 1
