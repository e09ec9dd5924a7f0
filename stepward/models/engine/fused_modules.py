"""Faster training and scoring on a CPU that multiplies in bfloat16, where matmuls take under half of a pass.

The rest goes into moving activations through memory. So RMSNorm and SwiGLU become one kernel in each direction, and
LoRA does without its float32 copy of the input. Only `forward` changes: weights, hooks and saved files stay the same.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from transformers.activations import SiLUActivation

from stepward.models.engine import kernels
from stepward.models.engine.weights import is_plain_linear
from stepward.runtime.devices import has_bfloat16_cpu

_FAMILIES = ("Llama", "Mistral", "Qwen2", "Qwen3", "SmolLM3")


def fuse_modules(model: nn.Module) -> None:
    """It changes nothing on other devices, nor where activations are float32. Other families get the LoRA alone."""
    if not has_bfloat16_cpu():
        return
    for module in model.modules():
        if (forward := _fused_forward(module)) and "forward" not in vars(module):
            vars(module)["forward"] = partial(_where_it_fits, forward, module)


def _fused_forward(module: Any) -> Callable[[Any, Tensor], Tensor | None] | None:
    name = type(module).__name__
    if name.removesuffix("RMSNorm") in _FAMILIES:
        return _norm
    if name.removesuffix("MLP") in _FAMILIES and isinstance(module.act_fn, SiLUActivation | nn.SiLU):
        return _mlp
    return _lora if type(module) is lora.Linear else None


def _where_it_fits(forward: Callable[[Any, Tensor], Tensor | None], module: Any, *inputs: Any, **options: Any) -> Any:
    first = inputs[0] if len(inputs) == 1 and not options else None
    fits = first is not None and first.dtype == torch.bfloat16 and kernels.has_kernels(first.device, first.dtype)
    output = forward(module, inputs[0]) if fits else None
    return type(module).forward(module, *inputs, **options) if output is None else output


def _norm(norm: Any, inputs: Tensor) -> Tensor | None:
    if norm.weight.dtype != inputs.dtype:
        return None
    return _RMSNorm.apply(_rows(inputs), norm.weight.float(), norm.variance_epsilon).view_as(inputs)


def _mlp(mlp: Any, inputs: Tensor) -> Tensor:
    gate, up = mlp.gate_proj(inputs), mlp.up_proj(inputs)
    fits = gate.dtype == up.dtype == torch.bfloat16
    return mlp.down_proj(_SwiGLU.apply(_rows(gate), _rows(up)).view_as(gate) if fits else mlp.act_fn(gate) * up)


def _lora(layer: Any, inputs: Tensor) -> Tensor | None:
    if not is_plain_linear(layer) or not torch.is_autocast_enabled("cpu"):
        return None
    output: Tensor = layer.base_layer(inputs)
    for name in filter(layer.lora_A.__contains__, layer.active_adapters):
        narrow = layer.lora_A[name](layer.lora_dropout[name](inputs))
        output = output + layer.lora_B[name](narrow * layer.scaling[name])
    return output


def _rows(states: Tensor) -> Tensor:
    return states.flatten(0, -2).contiguous()


class _RMSNorm(torch.autograd.Function):
    """[N, D], [D] -> [N, D]."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        context.save_for_backward(inputs, weight)
        context.epsilon = epsilon
        return kernels.add_and_norm(inputs.float(), None, weight, epsilon, inputs.dtype)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        (inputs, weight), of_weight = context.saved_tensors, None
        if context.needs_input_grad[1]:
            of_weight = (gradient * torch.rms_norm(inputs.float(), weight.shape, eps=context.epsilon)).sum(0)
        return kernels.norm_backward(inputs, weight, context.epsilon, gradient), of_weight, None


class _SwiGLU(torch.autograd.Function):
    """[N, D], [N, D] -> [N, D]."""

    @staticmethod
    def forward(context: Any, gate: Tensor, up: Tensor) -> Tensor:
        context.save_for_backward(gate, up)
        return kernels.swiglu(gate, up)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        gate, up = context.saved_tensors
        return kernels.swiglu_backward(gate, up, gradient)
