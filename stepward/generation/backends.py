"""The table of sampling back ends."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from stepward.config import Config, FormatConfig, SamplingConfig
from stepward.errors import InputError
from stepward.generation.generator import Generator, SamplingBackend
from stepward.generation.vllm.generator import VLLMGenerator, load_vllm
from stepward.models.loading import load_policy, load_tokenizer
from stepward.runtime.devices import compute_dtype, distributed_state
from stepward.verifiers import Verifier


def _wrap_in_engine(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    prompt_format: FormatConfig,
    sampling: SamplingConfig,
    dtype: torch.dtype,
    verifier: Verifier,
    revision: str | None = None,
) -> Generator:
    return Generator(model, tokenizer, prompt_format, sampling.response_length, sampling.batch_size, dtype, verifier)


@dataclass(frozen=True)
class Backend:
    """`load` samples from a saved model, given its name and revision.

    `wrap` samples from a model in memory, such as PPO's policy. Its `revision` is the one that the model was loaded at.
    """

    load: Callable[[Config, str, str | None, Verifier], SamplingBackend]
    wrap: Callable[..., Generator] = _wrap_in_engine


def _load_in_process(config: Config, name: str, revision: str | None, verifier: Verifier) -> SamplingBackend:
    dtype = compute_dtype(config.precision)
    model, tokenizer = load_policy(name, dtype, revision), load_tokenizer(name, revision)
    model = model.to(distributed_state().device)
    return _wrap_in_engine(model, tokenizer, config.format, config.sampling, dtype, verifier)


def _connect_to_server(config: Config, name: str, revision: str | None, verifier: Verifier) -> SamplingBackend:
    from stepward.generation.server.generator import ServerGenerator  # `openai` takes a second to import

    return ServerGenerator(config, config.server.model or name, load_tokenizer(name, revision), verifier)


BACKENDS = {
    "engine": Backend(_load_in_process),
    "server": Backend(_connect_to_server),
    "vllm": Backend(load_vllm, VLLMGenerator),
}


def find_backend(name: str) -> Backend:
    if name not in BACKENDS:
        raise InputError(f"There is no sampling back end {name!r}. Choose from {', '.join(BACKENDS)}.")
    return BACKENDS[name]
