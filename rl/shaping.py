"""From the PRM's step scores p to step rewards. All take and give [B, S], with 0 for padded steps."""

import torch
from torch import Tensor


def raw(scores: Tensor, is_step: Tensor) -> Tensor:
    """p itself. It pays for every extra step, and is kept as the baseline that gets hacked."""
    return scores.where(is_step, 0)


def clip(scores: Tensor, is_step: Tensor, threshold: Tensor | float) -> Tensor:
    """min(p - threshold, 0): only a doubtful step costs (Gao et al. 2024, arXiv:2410.15115)."""
    return (scores - threshold).clamp(max=0).where(is_step, 0)


def problem_means(scores: Tensor, is_step: Tensor, problems: Tensor) -> Tensor:
    """For each row, the mean step score of all rows with its problem. problems: [B] -> [B, 1].

    This is `clip`'s default threshold. Rollout labels make p a chance of success, which on a hard problem
    is low for every step; a fixed threshold would then pay for not reasoning at all.
    """
    is_sibling = problems[:, None] == problems
    sums = torch.where(is_sibling, scores.where(is_step, 0).sum(1), 0).sum(1, keepdim=True)
    return sums / (is_sibling * is_step.sum(1)).sum(1, keepdim=True).clamp(min=1)
