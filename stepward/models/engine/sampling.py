"""The sampler's requests and completions, and the sampling of one token."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from transformers import TopKLogitsWarper, TopPLogitsWarper

from stepward.models.engine import gpu_ops, kernels
from stepward.models.engine.packing import Tokens, as_indices

NOT_FINITE = "The model's logits are not finite. If it was tuned, lower the learning rate."


@dataclass(frozen=True)
class Decoding:
    temperature: float = 1.0  # 0 is greedy
    top_p: float = 1.0
    top_k: int | None = None


@dataclass(frozen=True)
class Request:
    prompt: Tokens
    max_new_tokens: int
    seed: int  # its own, so that a sample does not depend on the batch or the process that samples it
    until: Callable[[Sequence[int]], bool] | None = None  # pauses the completion once it holds for the tokens
    greedy: bool = False  # takes the likeliest token, however the rest of its batch is sampled


@dataclass(frozen=True)
class Completion:
    tokens: Tokens  # with the stop token, if one was sampled
    logprobs: tuple[float, ...]  # under the distribution that each token was sampled from
    finished: bool  # by a stop token
    values: tuple[float, ...] = ()  # the value head's output before each token, if the sampler had one
    paused: bool = False  # by the request's `until`

    def followed_by(self, rest: "Completion") -> "Completion":
        return replace(rest, tokens=self.tokens + rest.tokens, logprobs=self.logprobs + rest.logprobs)


class SequenceState:
    """A sequence that is still being decoded."""

    def __init__(self, request: Request, stop_ids: Collection[int]) -> None:
        self.request = request
        self.tokens: list[int] = []
        self.logprobs: list[float] = []
        self.values: list[float] = []
        self.rng = np.random.default_rng(request.seed)
        self.finished = self.done = False
        self._stop_ids = stop_ids

    def add(self, token: int, logprob: float) -> None:
        self.tokens.append(token)
        self.logprobs.append(logprob)
        self.finished, until = token in self._stop_ids, self.request.until
        self.done = self.finished or self._is_full or (until is not None and until(self.tokens))

    @property
    def _is_full(self) -> bool:
        return len(self.tokens) >= self.request.max_new_tokens

    def completion(self) -> Completion:
        paused = not (self.finished or self._is_full)
        return Completion(tuple(self.tokens), tuple(self.logprobs), self.finished, tuple(self.values), paused)


def append_next_tokens(
    sequences: list[SequenceState], logits: Tensor, decoding: Decoding, values: Tensor | None = None
) -> None:
    """Sample the next token of each sequence. logits: [B, V] in float32; values: [B]."""
    uniforms = torch.tensor([sequence.rng.random() for sequence in sequences]).to(
        logits.device, non_blocking=logits.is_cuda
    )
    tokens, logprobs = sample_tokens(logits, uniforms, decoding)
    if greedy := [row for row, sequence in enumerate(sequences) if sequence.request.greedy]:
        rows = as_indices(greedy, logits.device)
        tokens[rows], logprobs[rows] = sample_tokens(logits[rows], uniforms[rows], Decoding(0))
    # Each read waits for the GPU, so all comes back in one. float32 holds any token's id exactly.
    results = torch.stack([tokens, logprobs] if values is None else [tokens, logprobs, values], dim=1).tolist()
    for sequence, (token, logprob, *value) in zip(sequences, results, strict=True):
        if not math.isfinite(logprob):
            raise FloatingPointError(NOT_FINITE)
        sequence.add(int(token), logprob)
        sequence.values += value


def sample_tokens(logits: Tensor, uniforms: Tensor, decoding: Decoding) -> tuple[Tensor, Tensor]:
    """One token for each row, with its log-prob. [B, V], [B] in [0, 1] -> [B], [B].

    Inverse transform sampling needs one random number for each row, where `multinomial` needs one for each logit.
    """
    if decoding.temperature == 0:
        return logits.argmax(-1), logits.log_softmax(-1).amax(-1)
    temperature, has_kernels = decoding.temperature, kernels.has_kernels(logits.device, logits.dtype)
    if decoding.top_p < 1 or not has_kernels:
        logits, temperature = logits / temperature, 1
    if decoding.top_k is not None:
        logits = TopKLogitsWarper(decoding.top_k)(None, logits)
    if decoding.top_p < 1:
        logits = TopPLogitsWarper(decoding.top_p)(None, logits)
    if has_kernels:
        return kernels.sample(logits, uniforms, temperature)
    probabilities = logits.softmax(-1)
    cumulative = probabilities.cumsum(-1)
    total = cumulative[:, -1:]
    # Strictly below the total, or rounding could step past the last token that has any probability.
    targets = (uniforms[:, None] * total).minimum(total.nextafter(torch.zeros_like(total)))
    tokens = torch.searchsorted(cumulative, targets, right=True).clamp(max=logits.shape[1] - 1)
    if gpu_ops.is_gpu(logits.device):  # a parallel sum may rise by a rounding error over an impossible token
        tokens = tokens.where(probabilities.gather(1, tokens) > 0, probabilities.argmax(-1, keepdim=True))
    return tokens[:, 0], (probabilities.gather(1, tokens) / total)[:, 0].log()
