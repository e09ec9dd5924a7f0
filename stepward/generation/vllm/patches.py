"""What TRL and vLLM must do differently for Stepward. Each change lasts for a block."""

import gc
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor

from stepward.models.merging import rounded
from stepward.runtime.devices import on_cpu


@contextmanager
def llm_options(options: dict[str, Any]) -> Iterator[None]:
    """`VLLMGeneration` has no way to pass further arguments to vLLM."""
    from trl.generation import vllm_generation

    llm = vllm_generation.LLM
    with patch.object(vllm_generation, "LLM", lambda **given: llm(**given | options)):
        yield


@contextmanager
def process_restored() -> Iterator[None]:
    """TRL and vLLM set the variables of a launch, which a later trainer would believe. vLLM also seeds torch,
    hides all that exists from the garbage collector, and on a GPU leaves one thread to an offloaded optimiser."""
    threads = torch.get_num_threads()
    variables = {"VLLM_ENABLE_V1_MULTIPROCESSING": "0", "VLLM_NO_USAGE_STATS": "1"}
    with patch.dict(os.environ, variables), torch.random.fork_rng(devices=[]):
        yield
    gc.unfreeze()
    if torch.get_num_threads() != threads:  # on a CPU, vLLM warns of any call
        torch.set_num_threads(threads)


@contextmanager
def weights_replaceable(is_needed: bool) -> Iterator[None]:
    """On a CPU, vLLM repacks the weights of its linear layers for speed, and then cannot take new ones."""

    def keep_plain(layer: Any, remove_weight: bool) -> None:
        layer.cpu_linear = torch.nn.functional.linear

    with ExitStack() as stack:
        if is_needed and on_cpu():
            stack.enter_context(patch("vllm.model_executor.layers.utils.dispatch_cpu_unquantized_gemm", keep_plain))
        yield


@contextmanager
def model_classes_untouched() -> Iterator[None]:
    """vLLM runs some architectures, such as SmolLM3, on transformers' own classes, which it rewrites for its compiler.

    That would break every other model of the class in this process. So its instances get a private subclass.
    """
    from vllm.model_executor.models.transformers import base

    support_torch_compile = base.support_torch_compile

    def on_subclass(**options: Any) -> Callable[[type], None]:
        def decorate(public: type) -> None:
            private = support_torch_compile(**options)(
                type(public.__name__, (public,), {"__module__": public.__module__})
            )

            def initialise(module: Any, *arguments: Any, **keywords: Any) -> None:
                module.__class__ = private
                private.__init__(module, *arguments, **keywords)

            stack.enter_context(patch.object(public, "__init__", initialise))

        return decorate

    with ExitStack() as stack, patch.object(base, "support_torch_compile", on_subclass):
        yield


def never_adapter_alone() -> AbstractContextManager[object]:
    """From 1.21 on, TRL would send a server that takes adapters nothing else, whatever base model it holds."""
    return patch("trl.generation.vllm_generation.select_adapter_sync", lambda *_, **__: False, create=True)


def adapters_rounded_stochastically(dtype: torch.dtype) -> AbstractContextManager[object]:
    """TRL would merge to the nearest value of `dtype`, and in bfloat16 so lose most of a young adapter.

    The random numbers are always the same, so equal adapters give equal weights, in every process.
    """
    from trl.generation import vllm_generation

    merge = vllm_generation._merge_lora

    def merged(layer: Any, weight: Tensor) -> Tensor:
        return rounded(merge(layer, weight.to(dtype).float()).detach(), dtype, seed=0)

    return patch.object(vllm_generation, "_merge_lora", merged)
