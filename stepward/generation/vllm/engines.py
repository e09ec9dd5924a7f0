"""vLLM in this process (colocated) or on a server. TRL's `VLLMGeneration` starts either, and sends it the weights.

Its `generate` is not used. That gives all prompts one seed and one length limit, and with a server it makes all
processes call it equally often, which searches and dynamic sampling do not.
"""

import gc
import weakref
from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any, Protocol
from urllib.request import urlopen

import torch
from peft import PeftModel
from transformers import PreTrainedModel

from stepward.config import SamplingConfig
from stepward.errors import InputError
from stepward.generation.vllm.patches import (
    adapters_rounded_stochastically,
    llm_options,
    model_classes_untouched,
    never_adapter_alone,
    process_restored,
    weights_replaceable,
)
from stepward.models.engine.sampling import Decoding, Request
from stepward.models.loading import context_length
from stepward.runtime.devices import distributed_state, on_cpu
from stepward.runtime.process import is_first_process
from stepward.runtime.progress import progress_bar

Sampled = list[tuple[int, float | None]]  # tokens with their log-probs, which are None where they are not finite

_TRL_BATCH_TOKENS = 4096  # the most that TRL lets vLLM compute in one step


class Engine(Protocol):
    max_model_length: int

    def sync_weights(self) -> None:
        """Every process must call it, with the model's parameters gathered."""

    def generate(self, requests: Sequence[Request], decoding: Decoding, desc: str | None) -> list[Sampled]:
        """Each request up to a stop token or its length limit. Its `until` is not read."""


class ColocatedEngine:
    """It reads the weights from `model.name_or_path`, and gives its memory back when it is no longer referred to."""

    def __init__(
        self,
        model: PreTrainedModel | PeftModel,
        revision: str | None,
        stop_ids: Collection[int],
        sampling: SamplingConfig,
        dtype: torch.dtype,
        takes_weights: bool,
    ) -> None:
        if not model.name_or_path:
            raise InputError("vLLM reads a model from its folder, and this one has none. Save it, and load it again.")
        options = {
            "revision": revision,
            "dtype": dtype,  # by default vLLM would run a float32 model in 16 bits
            "max_model_len": sampling.vllm_max_model_length or -1,  # as long as fits
            "skip_tokenizer_init": True,
            "language_model_only": True,
            "use_tqdm_on_load": False,
            "enforce_eager": on_cpu(),
        }
        length = sampling.vllm_max_model_length or context_length(model.config)
        if on_cpu():  # where vLLM fails on a prompt that has a seed and is prefilled in parts
            options["enable_chunked_prefill"] = False
            if length and length > _TRL_BATCH_TOKENS:
                options["max_num_batched_tokens"] = length
        if distributed_state().num_processes == 1:  # which then opens no port
            options["distributed_executor_backend"] = "uni"
        gc.collect()  # an earlier engine may still hold its share
        distributed_state().wait_for_everyone()  # the first process may be writing the folder
        try:
            with (
                llm_options(options),
                process_restored(),
                model_classes_untouched(),
                weights_replaceable(takes_weights),
            ):
                self._trl = _vllm_generation(
                    model,
                    gpu_memory_utilization=sampling.vllm_gpu_memory_utilization,
                    max_num_seqs=sampling.batch_size,
                    # TRL keeps a batch's tokens within the product of these two, or vLLM would crash as it warms up.
                    max_model_length=length,
                )
        except ValueError as error:
            reason = error.errors()[0]["msg"] if hasattr(error, "errors") else str(error)  # pydantic's, or a plain one
            raise InputError(
                f"vLLM cannot start on {model.name_or_path}: {reason.strip().rstrip('.')}. If that is about "
                "memory or length, change sampling.vllm_gpu_memory_utilization or sampling.vllm_max_model_length."
            ) from error
        engine, self._stop_ids, self._dtype = self._trl.llm.llm_engine, stop_ids, dtype
        self.max_model_length = engine.model_config.max_model_len
        # Not the whole engine's shutdown, which would end the process group of the launch.
        weakref.finalize(self, engine.model_executor.shutdown).atexit = False

    def sync_weights(self) -> None:
        with adapters_rounded_stochastically(self._dtype):
            self._trl.sync_weights()

    def generate(self, requests: Sequence[Request], decoding: Decoding, desc: str | None) -> list[Sampled]:
        from trl.generation.vllm_generation import extract_logprobs
        from vllm import SamplingParams

        prompts = [{"prompt_token_ids": list(request.prompt)} for request in requests]
        settings = [SamplingParams(**_sampling_params(request, decoding, self._stop_ids)) for request in requests]
        bar = bool(desc) and is_first_process() and partial(_bar, desc, len(requests))  # vLLM fails on a disabled one
        # On a CPU, compiling would need a C++ compiler.
        with torch.compiler.set_stance("force_eager" if on_cpu() else "default"):
            outputs = self._trl.llm.generate(prompts, settings, use_tqdm=bar)
        return list(map(_sampled, *extract_logprobs(outputs)))


class ServerEngine:
    """The first process sends the weights, and each sends its own requests."""

    def __init__(self, model: PreTrainedModel | PeftModel, stop_ids: Collection[int], sampling: SamplingConfig) -> None:
        from trl.generation.vllm_client import VLLMClient

        url = str(sampling.vllm_server_base_url).rstrip("/").removesuffix("/v1")
        self._stop_ids, self._concurrency = stop_ids, sampling.batch_size
        gc.collect()  # an earlier engine may still hold the port of the weights
        try:
            urlopen(f"{url}/health", timeout=60).close()  # TRL would wait for ever on any status but 200
            self._client = VLLMClient(url)
            served = self._client.get_server_info()["model_config"]
            if served["logprobs_mode"] != "processed_logprobs":
                raise RuntimeError("Its log-probs ignore the temperature. Add `--logprobs-mode processed_logprobs`")
            with never_adapter_alone():
                self._trl = _vllm_generation(model, mode="server", server_base_url=url)
        except Exception as error:  # for an unexpected status, TRL raises no narrower kind
            if type(error) is ValueError:  # TRL refuses some adapters, such as LoRA with a bias
                raise InputError(
                    f"This model's weights cannot be sent to vLLM's server: {str(error).rstrip('.')}. "
                    'Use plain LoRA, or set sampling.backend to "engine".'
                ) from error
            raise InputError(
                f"The server in sampling.vllm_server_base_url cannot be used. {str(error).strip().rstrip('.')}. "
                f"Check that `vllm serve` runs at {url}, and see its log."
            ) from error
        self.max_model_length = served["max_model_len"]
        self._dtype = torch.bfloat16 if "bfloat16" in served["dtype"] else model.dtype
        if distributed_state().is_main_process:
            weakref.finalize(self, self._trl.vllm_client.close_communicator)

    def sync_weights(self) -> None:
        with adapters_rounded_stochastically(self._dtype):
            self._trl.sync_weights()
        distributed_state().wait_for_everyone()

    def generate(self, requests: Sequence[Request], decoding: Decoding, desc: str | None) -> list[Sampled]:
        def ask(request: Request) -> Sampled:
            settings = _sampling_params(request, decoding, self._stop_ids)
            try:
                reply = self._client.generate([list(request.prompt)], generation_kwargs=settings)
            except Exception as error:  # TRL raises no narrower kind
                raise InputError(f"vLLM's server gave no sample: {error}. See its log, and run this again.") from error
            bar.update()
            return _sampled(reply["logprobs"][0], reply["logprob_token_ids"][0])

        with progress_bar(desc, len(requests), "response") as bar, ThreadPoolExecutor(self._concurrency) as pool:
            return list(pool.map(ask, requests))


def _vllm_generation(model: PreTrainedModel | PeftModel, **options: Any) -> Any:
    """TRL is told nothing of ZeRO. The trainer gathers the parameters, and a second gathering would undo the first."""
    from trl.generation import VLLMGeneration

    state = distributed_state()
    names = ("device", "num_processes", "process_index", "local_process_index", "is_main_process", "wait_for_everyone")
    accelerator = SimpleNamespace(state=SimpleNamespace(deepspeed_plugin=None), **{n: getattr(state, n) for n in names})
    return VLLMGeneration(model, accelerator, None, **options)


def _sampling_params(request: Request, decoding: Decoding, stop_ids: Collection[int]) -> dict[str, Any]:
    return {
        "temperature": 0.0 if request.greedy else decoding.temperature,
        "top_p": decoding.top_p,
        "top_k": decoding.top_k or 0,
        "max_tokens": request.max_new_tokens,
        "seed": request.seed,
        "stop_token_ids": sorted(stop_ids),
        "logprobs": 0,  # the sampled token's alone
    }


def _sampled(logprobs: list[list[float | None]], tokens: list[list[int]]) -> Sampled:
    return [(token, logprob) for (token,), (logprob,) in zip(tokens, logprobs, strict=True)]


def _bar(desc: str | None, count: int, /, *queued: Any, **_: Any) -> Any:
    """vLLM asks for one bar around the prompts that it queues, and for another while it samples."""
    return queued[0] if queued else progress_bar(desc, count, "response")
