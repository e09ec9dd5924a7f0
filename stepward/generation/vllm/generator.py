"""The back end that samples with vLLM. Prompts, seeds, pauses and grading are those of `Generator`."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace

import torch
from peft import PeftModel
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from stepward.config import Config, FormatConfig, SamplingConfig
from stepward.errors import InputError
from stepward.generation.generator import Generator
from stepward.generation.vllm.checks import check_vllm
from stepward.generation.vllm.engines import ColocatedEngine, Engine, ServerEngine
from stepward.models.adapters import adapter_base
from stepward.models.engine.longrope import longrope_threshold
from stepward.models.engine.sampler import ValueHead
from stepward.models.engine.sampling import NOT_FINITE, Completion, Decoding, Request, SequenceState
from stepward.models.loading import is_adapter, load_model, load_tokenizer
from stepward.runtime.devices import compute_dtype, distributed_state
from stepward.runtime.seeds import derive_seed
from stepward.verifiers import Verifier

logger = logging.getLogger(__name__)

_LOOK_AHEAD = 32  # tokens that are sampled at a time for a request that may pause
_LONG_ROPE = (
    "vLLM gives every sequence LongRoPE's long frequencies, so its samples of up to %d tokens are not this model's. "
    'Lower sampling.vllm_max_model_length or a server\'s --max-model-len to that, or set sampling.backend to "engine".'
)


class VLLMGenerator(Generator):
    """With `is_saved`, the model's folder holds its weights and they never change, so none are sent in process."""

    has_own_weights = True

    def __init__(
        self,
        model: PreTrainedModel | PeftModel,
        tokenizer: PreTrainedTokenizerBase,
        prompt_format: FormatConfig,
        sampling: SamplingConfig,
        dtype: torch.dtype,
        verifier: Verifier,
        revision: str | None = None,
        is_saved: bool = False,
    ) -> None:
        check_vllm(sampling, model.config)
        super().__init__(model, tokenizer, prompt_format, sampling.response_length, verifier=verifier)
        stop_ids, is_served = self.sampler.stop_ids, sampling.vllm_server_base_url is not None
        self.engine: Engine = (
            ServerEngine(model.to(distributed_state().device), stop_ids, sampling)
            if is_served
            else ColocatedEngine(model, revision, stop_ids, sampling, dtype, takes_weights=not is_saved)
        )
        if (threshold := longrope_threshold(model)) and self.engine.max_model_length > threshold:
            logger.warning(_LONG_ROPE, threshold)
        if is_served or not is_saved:
            self.sync_weights()

    def sync_weights(self) -> None:
        self.engine.sync_weights()

    def _complete(
        self, requests: Sequence[Request], decoding: Decoding, value_head: ValueHead | None, desc: str | None
    ) -> list[Completion]:
        """vLLM gives no hidden states, so the completions have no values."""
        return complete(self.engine, requests, self.sampler.stop_ids, decoding, desc)


def load_vllm(config: Config, name: str, revision: str | None, verifier: Verifier) -> VLLMGenerator:
    check_vllm(config.sampling)
    dtype, tokenizer = compute_dtype(config.precision), load_tokenizer(name, revision)
    model = load_model(name, dtype, revision)
    # From the files, vLLM would round an adapter away that was merged in float32.
    is_saved = not is_adapter(name) and not getattr(model.config, "has_merged_adapter", False)
    revision = adapter_base(name, revision)[1] if is_adapter(name) else revision
    generator = VLLMGenerator(model, tokenizer, config.format, config.sampling, dtype, verifier, revision, is_saved)
    model.to("meta")  # vLLM has the weights now
    return generator


def complete(
    engine: Engine, requests: Sequence[Request], stop_ids: Collection[int], decoding: Decoding, desc: str | None = None
) -> list[Completion]:
    """vLLM cannot ask a request's `until`. Such a request gets a few tokens at a time, and is cut where it pauses."""
    longest = max((len(request.prompt) + request.max_new_tokens for request in requests), default=0)
    if longest > engine.max_model_length:
        raise InputError(
            f"A prompt with its response may have {longest} tokens, but vLLM reads at most {engine.max_model_length}. "
            "Raise sampling.vllm_max_model_length and sampling.vllm_gpu_memory_utilization, or a server's "
            "--max-model-len, or else lower the response length."
        )
    sequences = [SequenceState(request, stop_ids) for request in requests]
    while waiting := [sequence for sequence in sequences if not sequence.done]:
        for sequence, sampled in zip(waiting, engine.generate(list(map(_rest, waiting)), decoding, desc), strict=True):
            for token, logprob in sampled:
                if logprob is None:
                    raise FloatingPointError(NOT_FINITE)
                sequence.add(token, logprob)
                if sequence.done:
                    break
        desc = None
    return [sequence.completion() for sequence in sequences]


def _rest(sequence: SequenceState) -> Request:
    """The request for a sequence's next tokens. With the same seed it would draw the same random numbers again."""
    request, tokens = sequence.request, tuple(sequence.tokens)
    left = request.max_new_tokens - len(tokens)
    count = left if request.until is None else min(left, max(_LOOK_AHEAD, len(tokens)))
    seed = derive_seed(request.seed, len(tokens))
    return replace(request, prompt=request.prompt + tokens, max_new_tokens=count, seed=seed)
