"""A GPU's counterparts of the CPU's kernels, in as few of torch's operators as possible.

In a decode step most operators have so little to do that a GPU's time goes by how many there are.
"""

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu


def is_gpu(device: torch.device) -> bool:
    return device.type != "cpu"


def add_and_norm(stream: Tensor, change: Tensor | None, weight: Tensor, epsilon: float, dtype: torch.dtype) -> Tensor:
    """Add `change` to `stream` in place, and return its RMSNorm. That is one kernel only if all are in `dtype`."""
    return rms_norm(stream if change is None else stream.add_(change), weight.shape, weight, epsilon).to(dtype)


def add_product(stream: Tensor, inputs: Tensor, weight: Tensor) -> None:
    stream.addmm_(inputs, weight.T)


def rotate(states: Tensor, heads: int, cos: Tensor, sin: Tensor, norms: Tensor | None, epsilon: float) -> Tensor:
    """The first `heads` of `states`, [N, H, D], with rotary embeddings, after RMSNorm by `norms`, [heads, D]."""
    states = states[:, :heads] if norms is None else rms_norm(states[:, :heads], norms.shape[1:], eps=epsilon) * norms
    rotated, half = states * cos[:, None], states.shape[2] // 2
    rotated[..., :half].addcmul_(states[..., half:], sin[:, None, :half], value=-1)
    rotated[..., half:].addcmul_(states[..., :half], sin[:, None, :half])
    return rotated


def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate).mul_(up)
