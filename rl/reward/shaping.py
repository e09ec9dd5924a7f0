"""From the PRM's step scores p to step rewards. All take and give [B, S], with 0 for padded steps."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from stepward.config import RewardConfig


class StepScores(NamedTuple):
    scores: Tensor  # [B, S]
    is_step: Tensor  # [B, S]
    problems: Tensor  # [B] equal for the responses to one problem


# By their name in `reward.shaping`.
SHAPINGS: dict[str, Callable[[StepScores, RewardConfig], Tensor]] = {
    "raw": lambda steps, _: raw(steps.scores, steps.is_step),
    "mean": lambda steps, _: mean(steps.scores, steps.is_step),
    "clip": lambda steps, config: clip(steps.scores, steps.is_step, _threshold(steps, config)),
    "delta": lambda steps, _: delta(steps.scores, steps.is_step),
    "clip_delta": lambda steps, config: clip_delta(steps.scores, steps.is_step, _threshold(steps, config)),
    "progress": lambda steps, config: progress(steps.scores, steps.is_step, config.progress_start),
    "min": lambda steps, config: soft_min(steps.scores, steps.is_step, config.min_temperature),
    "first_error": lambda steps, _: first_error(steps.scores, steps.is_step),
}


def raw(scores: Tensor, is_step: Tensor) -> Tensor:
    """p itself. It pays for every extra step, and is kept as the baseline that gets hacked."""
    return scores.where(is_step, 0)


def mean(scores: Tensor, is_step: Tensor) -> Tensor:
    """p / K, which sums to the mean step score. Good idle steps thin a bad one out."""
    return raw(scores, is_step) / is_step.sum(1, keepdim=True).clamp(min=1)


def clip(scores: Tensor, is_step: Tensor, threshold: Tensor | float) -> Tensor:
    """min(p - threshold, 0): only a doubtful step costs (Gao et al. 2024, arXiv:2410.15115)."""
    return (scores - threshold).clamp(max=0).where(is_step, 0)


def delta(scores: Tensor, is_step: Tensor) -> Tensor:
    """x[k] - x[k+1], with x = 0 from the last step on (the same paper).

    The return from step k is x[k], however many steps follow. The answer line goes unscored.
    """
    before_last = scores.where(_following(is_step), 0)
    return before_last - _following(before_last)


def clip_delta(scores: Tensor, is_step: Tensor, threshold: Tensor | float) -> Tensor:
    return delta(clip(scores, is_step, threshold), is_step)


def progress(scores: Tensor, is_step: Tensor, start: float) -> Tensor:
    """p[k] - p[k-1], from p[0] = start. It sums to p[K] - start, so only a lambda below 1 tells steps apart."""
    return (scores - pad(scores[:, :-1], (1, 0), value=start)).where(is_step, 0)


def soft_min(scores: Tensor, is_step: Tensor, temperature: float) -> Tensor:
    """softmax(-s / temperature) * s, for s = 2p - 1: the worst step decides (Cheng et al. 2025, arXiv:2504.15275)."""
    signed = 2 * scores - 1
    weights = (-signed / temperature).where(is_step, -torch.inf).softmax(1)
    return (weights * signed).where(is_step, 0)


def first_error(scores: Tensor, is_step: Tensor) -> Tensor:
    """-p[1] ... p[k-1] (1 - p[k]): minus the chance that step k is the first wrong one. Later errors cost nothing."""
    return progress(scores.cumprod(1), is_step, start=1)


def problem_means(scores: Tensor, is_step: Tensor, problems: Tensor) -> Tensor:
    """For each row, the mean step score of all rows with its problem. problems: [B] -> [B, 1].

    This is `clip`'s default threshold. Rollout labels make p a chance of success, which on a hard problem
    is low for every step; a fixed threshold would then pay for not reasoning at all.
    """
    is_sibling = problems[:, None] == problems
    sums = torch.where(is_sibling, scores.where(is_step, 0).sum(1), 0).sum(1, keepdim=True)
    return sums / (is_sibling * is_step.sum(1)).sum(1, keepdim=True).clamp(min=1)


def _threshold(steps: StepScores, config: RewardConfig) -> Tensor | float:
    return problem_means(*steps) if config.clip_threshold is None else config.clip_threshold


def _following(values: Tensor) -> Tensor:
    return pad(values[:, 1:], (0, 1))
