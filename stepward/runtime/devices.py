"""The device, the precision, and the other processes of a launch."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import timedelta
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, gather_object

from stepward.config.values import Precision
from stepward.runtime.gpu_checks import refuse_unusable_gpu

Item = TypeVar("Item")
Result = TypeVar("Result")

COLLECTIVE_TIMEOUT = timedelta(hours=3)  # processes that sample finish further apart than the usual ten minutes


def on_cpu() -> bool:
    return not torch.accelerator.is_available()


def has_bfloat16_cpu() -> bool:
    """Whether the work is done by a CPU that has instructions for bfloat16."""
    features = torch.cpu.get_capabilities()
    return on_cpu() and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def tokens_per_pass() -> int:
    """For a pass without gradients. On a GPU, a pass of few tokens takes as long as one of many."""
    return 2048 if on_cpu() else 32_768


def distributed_state() -> PartialState:
    """This process's device and rank. Outside `accelerate launch` it is the only process."""
    if on_cpu():
        refuse_unusable_gpu()
    return PartialState(cpu=on_cpu(), timeout=COLLECTIVE_TIMEOUT)


def compute_dtype(precision: Precision) -> torch.dtype:
    if precision == "auto":
        return torch.bfloat16 if _computes_in_bfloat16() else torch.float32
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def autocast(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[object]:
    """With float32, it turns an outer autocast off."""
    if not torch.amp.is_autocast_available(device.type):
        return nullcontext()
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=dtype == torch.bfloat16)


def map_across_ranks(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """Give each process a slice of the items, and all of them every result, in order."""
    rank, size = distributed_state().process_index, distributed_state().num_processes
    return gather_object(work(items[len(items) * rank // size : len(items) * (rank + 1) // size]))


def all_reduce_max(number: int) -> int:
    """The largest of all processes' numbers."""
    if distributed_state().num_processes == 1:
        return number
    largest = torch.tensor(number, device=distributed_state().device)
    torch.distributed.all_reduce(largest, torch.distributed.ReduceOp.MAX)
    return int(largest)


def broadcast_from_main(find: Callable[[], Result]) -> Result:
    """The same answer in all processes, though another machine's view of the disk may lag."""
    found: Result = broadcast_object_list([find() if distributed_state().is_main_process else None])[0]
    return found


def release_freed_memory() -> None:
    """Hand the holes in glibc's heap back to the system. After a forward pass on a CPU they rival the activations."""
    if on_cpu() and sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


def _computes_in_bfloat16() -> bool:
    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return has_bfloat16_cpu()
