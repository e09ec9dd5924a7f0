"""The advantage estimators, by their name in `PPOConfig.estimator`.

Position t is the choice of response token t, and its value is the one before that choice.
"""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from rl.learning.experience import Experience, Rollouts
from rl.learning.tree_credit import draw_shares, token_advantages
from rl.masked import AllReduce, masked_variance, no_reduce, whiten, without_rounding
from rl.reward.token_rewards import prefix_numbers, token_steps
from stepward.config import PPOConfig

Estimator = Callable[[Rollouts, PPOConfig, AllReduce], tuple[Tensor, Tensor]]  # advantages and returns, [B, T] each

_EPSILON = 1e-4  # TRL's
_WHITENED = ("gae", "group", "step")


def compute_advantages(rollouts: Rollouts, config: PPOConfig, all_reduce: AllReduce) -> Experience:
    advantages, returns = ESTIMATORS[config.estimator](rollouts, config, all_reduce)
    old, forest = rollouts.predictions, rollouts.batch.forest
    shares = 1 if forest is None else forest.on_tokens(draw_shares(forest))
    advantages = advantages + shares * rollouts.distillation
    if config.estimator in _WHITENED:
        advantages = whiten(advantages, old.is_response, all_reduce)
    predicted = old.is_response, old.logprobs, old.reference_logprobs, old.values
    return Experience(rollouts.episodes, *predicted, advantages, returns, old.importance_weights)


def with_scale(config: PPOConfig, has_step_rewards: bool) -> PPOConfig:
    """The config with GRPO's scale "auto" decided.

    Once a group or a batch has no wrong step, only the reward models' noise tells its responses apart. Its standard
    deviation would make that noise as loud as a real error, and the policy would learn to exploit it.
    """
    if config.advantages != "grpo" or config.scale_rewards != "auto":
        return config
    return replace(config, scale_rewards="none" if has_step_rewards else "group")


def gae(rewards: Tensor, values: Tensor, is_response: Tensor, gamma: float, lam: float) -> tuple[Tensor, Tensor]:
    """Advantages and returns (Schulman et al. 2015, arXiv:1506.02438). [B, T] -> [B, T], [B, T].

    Every response is a whole episode, one that is cut at the length limit too: no value follows it.
    """
    rewards, values = rewards.where(is_response, 0), values.where(is_response, 0)
    next_values = torch.nn.functional.pad(values[:, 1:], (0, 1))
    advantages = rewards + gamma * next_values - values
    for t in reversed(range(advantages.shape[1] - 1)):
        advantages[:, t] += gamma * lam * advantages[:, t + 1]
    return advantages, advantages + values


def leave_one_out(rewards: Tensor, is_response: Tensor, size: int, gamma: float) -> tuple[Tensor, Tensor]:
    """Advantages and returns with no critic, for groups of `size` neighbouring rows. [B, T] -> [B, T], [B, T].

    A token's baseline is the mean return of the group's other responses at its position, or at their last token
    if they are shorter. With terminal rewards alone this is RLOO (Ahmadian et al. 2024, arXiv:2402.14740).
    """
    returns = _padded_returns(rewards, is_response, gamma)
    groups = returns.unflatten(0, (-1, size))
    others = (groups.sum(1, keepdim=True) - groups).flatten(0, 1) / (size - 1)
    return without_rounding(returns - others, returns).where(is_response, 0), returns.where(is_response, 0)


def group_relative(
    rewards: Tensor, is_response: Tensor, size: int, gamma: float, scale: str, all_reduce: AllReduce = no_reduce
) -> tuple[Tensor, Tensor]:
    """GRPO's advantages (Shao et al. 2024, arXiv:2402.03300), and returns. [B, T] -> [B, T], [B, T].

    Each token has its own return, less the group's mean return at that position. With terminal rewards alone this is
    TRL's `GRPOTrainer`. The paper's process supervision centres each step's reward before it sums them, which pays
    for every added step that is above average. Here the sum comes first, so a step that earns 0 changes nothing.

    The scale is that of the position where returns differ most: equal totals may hide returns that differ.
    """
    returns = _padded_returns(rewards, is_response, gamma)
    groups = returns.unflatten(0, (-1, size))
    advantages = without_rounding(groups - groups.mean(1, keepdim=True), groups)
    if scale in ("auto", "group"):
        advantages = advantages / (groups.std(1, keepdim=True).amax(2, keepdim=True) + _EPSILON)
    elif scale == "batch":
        of_totals = masked_variance(returns[:, 0], is_response[:, 0], all_reduce)
        within_groups = all_reduce(advantages.square().sum(1).amax(1).sum()) / (all_reduce(is_response[:, 0].sum()) - 1)
        advantages = advantages / (of_totals.maximum(within_groups).sqrt() + _EPSILON)
    return advantages.flatten(0, 1).where(is_response, 0), returns.where(is_response, 0)


def step_credit(rewards: Tensor, steps: Tensor, prefixes: Tensor, size: int) -> Tensor:
    """Each token gets the reward of its own step, less the mean of the steps that were sampled in its place.

    Those are the steps of the group's other responses that follow the same prefix, as in GiGPO (Feng et al. 2025,
    arXiv:2505.10978). Where there are none, the baseline is 0. A step is not blamed for later ones, so it gets a
    clean signal, but nothing here stops it from leading into a dead end.

    rewards: [B, S]; steps: [B, T], each token's step; prefixes: [B, S], equal for steps that follow the same ones,
    and negative for padding. -> [B, T].
    """
    groups, keys = rewards.unflatten(0, (-1, size)), prefixes.unflatten(0, (-1, size))
    is_other = ~torch.eye(size, dtype=torch.bool)[:, :, None]
    is_rival = (keys[:, :, None] == keys[:, None]) & is_other  # [G, size, size, S]
    baselines = torch.where(is_rival, groups[:, None], 0).sum(2) / is_rival.sum(2).clamp(min=1)
    return without_rounding(groups - baselines, groups).flatten(0, 1).gather(1, steps)


def _padded_returns(rewards: Tensor, is_response: Tensor, gamma: float) -> Tensor:
    """Each token's return. Past its end, a response keeps that of its last token. [B, T] -> [B, T]."""
    returns, _ = gae(rewards, torch.zeros_like(rewards), is_response, gamma, lam=1)
    positions = torch.arange(returns.shape[1], device=returns.device).minimum(is_response.sum(1, keepdim=True) - 1)
    return returns.gather(1, positions)


def _gae(rollouts: Rollouts, config: PPOConfig, all_reduce: AllReduce) -> tuple[Tensor, Tensor]:
    old = rollouts.predictions
    return gae(rollouts.rewards, old.values, old.is_response, config.gamma, config.lam)


def _leave_one_out(rollouts: Rollouts, config: PPOConfig, all_reduce: AllReduce) -> tuple[Tensor, Tensor]:
    return leave_one_out(rollouts.rewards, rollouts.predictions.is_response, config.num_generations, config.gamma)


def _grpo(rollouts: Rollouts, config: PPOConfig, all_reduce: AllReduce) -> tuple[Tensor, Tensor]:
    is_response, size = rollouts.predictions.is_response, config.num_generations
    return group_relative(rollouts.rewards, is_response, size, config.gamma, config.scale_rewards, all_reduce)


def _step_credit(rollouts: Rollouts, config: PPOConfig, all_reduce: AllReduce) -> tuple[Tensor, Tensor]:
    """The other parts of the reward are credited as by "group". So without step rewards the two are the same."""
    is_response, size, by_step = rollouts.predictions.is_response, config.num_generations, rollouts.components.by_step
    others = torch.stack([part for name, part in rollouts.parts.items() if name not in by_step]).sum(0)
    advantages, _ = leave_one_out(others, is_response, size, config.gamma)
    rewards = torch.stack(list(by_step.values())).sum(0).float()
    steps = token_steps(rollouts.ends, rollouts.components.is_step, is_response.shape[1])
    advantages = advantages + step_credit(rewards, steps, prefix_numbers(rollouts.solutions), size)
    returns = _padded_returns(rollouts.rewards, is_response, config.gamma).where(is_response, 0)
    return advantages.where(is_response, 0), returns


def _siblings(rollouts: Rollouts, config: PPOConfig, all_reduce: AllReduce) -> tuple[Tensor, Tensor]:
    """They are not whitened: their scale says how rare a success was, and a tree has no returns."""
    forest, weights = rollouts.batch.forest, rollouts.components.weights
    assert forest is not None
    path_rewards = {name: part.sum(1) for name, part in rollouts.parts.items() if name != "prm"}
    advantages = forest.in_rows(token_advantages(forest, path_rewards, weights, config.tree.baseline))
    return advantages, torch.zeros_like(advantages)


ESTIMATORS: dict[str, Estimator] = {
    "gae": _gae,
    "group": _leave_one_out,
    "grpo": _grpo,
    "step": _step_credit,
    "siblings": _siblings,
}
