"""Attention under a mask, for short sequences."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import scaled_dot_product_attention

from stepward.runtime.devices import has_bfloat16_cpu


def masked_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float) -> Tensor:
    """query: [B, H, Q, D]; key, value: [B, H, K, D]; bias: [B, 1, Q, K] -> as query."""
    if query.requires_grad and query.dtype == torch.bfloat16 and has_bfloat16_cpu():
        return _BackwardByMatmuls.apply(query, key, value, bias, scale)
    return scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=scale)


class _BackwardByMatmuls(torch.autograd.Function):
    """In bfloat16 on a CPU, the backward pass of torch's fused attention takes eight times its forward pass."""

    @staticmethod
    def forward(context: Any, query: Tensor, key: Tensor, value: Tensor, bias: Tensor, scale: float) -> Tensor:
        context.save_for_backward(query, key, value, bias)
        context.scale = scale
        return scaled_dot_product_attention(query, key, value, attn_mask=bias, scale=scale)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        *states, bias = context.saved_tensors
        query, key, value, gradient = (tensor.contiguous() for tensor in (*states, gradient))
        # In float32, as in the forward pass: some models have scores in the hundreds, which bfloat16 would round.
        weights = (query.float() @ key.float().mT).mul_(context.scale).add_(bias).softmax(-1).to(query.dtype)
        of_scores = torch.ops.aten._softmax_backward_data(gradient @ value.mT, weights, -1, weights.dtype)
        of_query, of_key = of_scores @ key, of_scores.mT @ query
        return of_query.mul_(context.scale), of_key.mul_(context.scale), weights.mT @ gradient, None, None
