"""A decode step's attention on a CPU in bfloat16, by torch's fused kernel.

Plain products would need a float32 copy of all keys in every step, or their rounding would show in the log-probs.
The kernel sums in float32 by itself. It runs on each part of the keys alone, and the parts are joined afterwards.
"""

import torch
from torch import Tensor

Part = tuple[Tensor, Tensor]  # outputs [N, H, G, D], and the log of the sum of their softmax's numerators [N, H, G]

_GATHER_COST = 2  # a position that must be copied first takes about this many times as long
_HIDDEN = -1e30  # finite, so that a part with no visible key gets a weight of 0, and not NaN


def split_long_rows(lengths: Tensor) -> tuple[int, Tensor]:
    """How many positions to read in all rows, and the rows that go on after them. [N] -> int, [M].

    Most rows are far shorter than the longest, so the few long ones have their ends read apart.
    """
    cuts = lengths.sort().values
    longer = torch.arange(len(cuts) - 1, -1, -1)
    cut = int(cuts[(len(cuts) * cuts + _GATHER_COST * longer * (cuts[-1] - cuts)).argmin()])
    return cut, (lengths > cut).nonzero()[:, 0]


def own_attention(query: Tensor, states: Tensor, bias: Tensor, scale: float, cut: int, long_rows: Tensor) -> Part:
    """Each row on its own keys and values. [N, H, G, D], [2, N, H, L, D], [N, 1, 1, L]."""
    output, log_sums = _attend(query, states[:, :, :, :cut], bias[..., :cut], scale)
    if len(long_rows):
        ends = _attend(
            query[long_rows], states[:, :, :, cut:].index_select(1, long_rows), bias[long_rows, ..., cut:], scale
        )
        output[long_rows], log_sums[long_rows] = join((output[long_rows], log_sums[long_rows]), ends)
    return output, log_sums


def shared_attention(query: Tensor, states: Tensor, bias: Tensor, scale: float) -> Part:
    """All rows on the same keys and values, which are read once. [N, H, G, D], [2, P, H, D], [N, 1, 1, P]."""
    rows, _, groups, _ = query.shape
    bias = bias.expand(-1, 1, groups, -1).reshape(1, 1, rows * groups, -1)
    found = _attend(query.transpose(0, 1).flatten(1, 2)[None], states.transpose(1, 2)[:, None], bias, scale)
    output, log_sums = (tensor[0].unflatten(1, (rows, groups)).transpose(0, 1) for tensor in found)
    return output, log_sums


def join(first: Part, second: Part) -> Part:
    """Attention over the keys of both parts."""
    share = (second[1] - first[1]).sigmoid()
    return first[0].lerp(second[0], share[..., None]), first[1].logaddexp(second[1])


def _attend(query: Tensor, states: Tensor, bias: Tensor, scale: float) -> Part:
    kernel = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu  # the public function keeps the sums to itself
    output, log_sums = kernel(query, states[0], states[1], attn_mask=bias.clamp(min=_HIDDEN), scale=scale)
    return output.float(), log_sums
