"""Copies of the linear layers that are prepared for sampling. The model's own weights are never written."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import psutil
import torch
from peft.tuners import lora
from torch import Tensor, nn

from stepward.models.engine import gpu_ops
from stepward.models.engine.kernels import PackedLinear, has_kernels
from stepward.runtime.devices import compute_dtype

Linear = Callable[[Tensor], Tensor]

_SMALL = 1 << 16  # below this many weights, a call to oneDNN costs more than it saves


def sampling_linears(model: nn.Module, dtype: torch.dtype, rows: int) -> dict[nn.Module, Linear]:
    """Copies of the linear layers: LoRA merged, in `dtype`, and on a CPU packed for its matmuls.

    There are none where they would take more than half of the free memory.
    """
    layers = list(_replaceable(model, dtype))
    return {layer: joined_linear([layer], dtype, rows) for layer in layers} if has_room(layers, dtype) else {}


@contextmanager
def replacing_linears(copies: Mapping[nn.Module, Linear]) -> Iterator[None]:
    try:
        for layer, copy in copies.items():
            vars(layer)["forward"] = copy
        yield
    finally:
        for layer in copies:
            vars(layer).pop("forward", None)


def has_room(layers: Sequence[Any], dtype: torch.dtype) -> bool:
    needed = sum(layer.weight.numel() for layer in layers) * dtype.itemsize
    return not layers or needed <= free_memory(layers[0].weight.device) / 2


def is_plain_linear(layer: Any) -> bool:
    """Whether it is a linear layer, with no adapter or with ordinary LoRA."""
    if type(layer) is lora.Linear:
        is_special = layer.lora_variant or any(layer.lora_bias.values()) or layer.merged or layer.disable_adapters
        return not is_special and is_plain_linear(layer.base_layer)
    return type(layer) is nn.Linear and "forward" not in vars(layer)


@torch.no_grad()
def joined_linear(layers: Sequence[Any], dtype: torch.dtype, rows: int) -> Linear:
    """Plain linear layers that have one input, as one matmul that gives their outputs side by side."""
    # In bfloat16 an adapter stays apart: added to the weights, a young one would be rounded away.
    weights = [_merged(layer) if dtype == torch.float32 else layer.weight for layer in layers]
    bias = None
    if any(layer.bias is not None for layer in layers):
        biases = [one.weight.new_zeros(one.out_features) if one.bias is None else one.bias for one in layers]
        bias = torch.cat(biases).to(dtype)
    base = _matmul((torch.cat(weights) if len(weights) > 1 else weights[0]).to(dtype), bias, rows)
    if dtype == torch.float32 or not any(map(_adapters, layers)):
        return base
    downs, ups = zip(*map(_low_rank_factors, layers), strict=True)
    down, up_weight = _matmul(torch.cat(downs).to(dtype), None, rows), torch.block_diag(*ups).to(dtype)
    if gpu_ops.is_gpu(up_weight.device):
        return lambda inputs: base(inputs).addmm_(down(inputs), up_weight.T)
    up = _matmul(up_weight, None, rows)
    return lambda inputs: base(inputs).add_(up(down(inputs)))


def _adapters(layer: Any) -> list[str]:
    return [name for name in getattr(layer, "active_adapters", ()) if name in layer.lora_A]


def _merged(layer: Any) -> Tensor:
    return sum((layer.get_delta_weight(name) for name in _adapters(layer)), start=layer.weight)


def _low_rank_factors(layer: Any) -> tuple[Tensor, Tensor]:
    """[R, inputs] and [outputs, R], whose product is what the layer's adapters add. R is 0 if it has none."""
    downs = [layer.lora_A[name].weight for name in _adapters(layer)]
    ups = [layer.lora_B[name].weight * layer.scaling[name] for name in _adapters(layer)]
    return torch.cat([layer.weight[:0], *downs]), torch.cat([layer.weight[:, :0], *ups], dim=1)


def _replaceable(module: Any, dtype: torch.dtype) -> Iterator[Any]:
    if type(module) is lora.Linear and dtype == torch.float32:
        if is_plain_linear(module):
            yield module
    elif type(module) is nn.Linear:
        can_pack = has_kernels(module.weight.device, dtype) or _suits_onednn(module.weight)
        if can_pack and module.weight.numel() >= _SMALL and is_plain_linear(module):
            yield module
    else:
        for child in module.children():
            yield from _replaceable(child, dtype)


def _matmul(weight: Tensor, bias: Tensor | None, rows: int) -> Linear:
    can_pack = has_kernels(weight.device, weight.dtype)
    # Only oneDNN uses a CPU's instructions for bfloat16, which multiply at least twice as fast as those for float32.
    if _suits_onednn(weight) and (not can_pack or weight.dtype == compute_dtype("auto") == torch.bfloat16):
        # A plain matmul lays out the weights anew on every call, which takes most of its time for few rows.
        dtype, blocked = weight.dtype, torch.ops.mkldnn._reorder_linear_weight(weight.detach(), rows)
        return lambda inputs: torch.ops.mkldnn._linear_pointwise(inputs.to(dtype), blocked, bias, "none", [], "")
    return PackedLinear(weight, bias) if can_pack else lambda inputs: nn.functional.linear(inputs, weight, bias)


def _suits_onednn(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or weight.numel() < _SMALL or not torch.backends.mkldnn.is_available():
        return False
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    return weight.dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def free_memory(device: torch.device) -> int:
    if device.type != "cuda":
        return psutil.virtual_memory().available
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + unused
