"""From rewards to advantages. Position t is the choice of response token t; its value is that before the choice."""

import torch
from torch import Tensor


def place_step_rewards(rewards: Tensor, ends: Tensor, is_step: Tensor, n_tokens: int) -> Tensor:
    """Each step's reward on its last token. Steps that end on one token add up. [B, S] -> [B, T]."""
    placed = rewards.new_zeros(len(rewards), n_tokens)
    return placed.scatter_add_(1, ends.where(is_step, 0), rewards.where(is_step, 0))


def place_terminal_rewards(rewards: Tensor, is_response: Tensor) -> Tensor:
    """Each response's reward on its last token, which is the stop token if it has one. [B] -> [B, T]."""
    last = is_response.sum(1, keepdim=True) - 1
    return torch.where(torch.arange(is_response.shape[1], device=last.device) == last, rewards[:, None], 0)


def token_kl(logprobs: Tensor, reference_logprobs: Tensor, is_response: Tensor, estimator: str) -> Tensor:
    """Each sampled token's estimate of KL(policy || reference). [B, T] -> [B, T]."""
    log_ratio = (reference_logprobs - logprobs).where(is_response, 0)
    return -log_ratio if estimator == "k1" else log_ratio.expm1() - log_ratio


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


def group_advantages(rewards: Tensor, is_response: Tensor, size: int, gamma: float) -> tuple[Tensor, Tensor]:
    """Advantages and returns with no critic, for groups of `size` neighbouring rows. [B, T] -> [B, T], [B, T].

    A token's baseline is the mean return of the group's other responses at its position, or at their last token
    if they are shorter. With terminal rewards alone this is RLOO (Ahmadian et al. 2024, arXiv:2402.14740).
    """
    returns, _ = gae(rewards, torch.zeros_like(rewards), is_response, gamma, lam=1)
    positions = torch.arange(returns.shape[1], device=returns.device).minimum(is_response.sum(1, keepdim=True) - 1)
    groups = returns.gather(1, positions).unflatten(0, (-1, size))
    others = (groups.sum(1, keepdim=True) - groups).flatten(0, 1) / (size - 1)
    return (returns - others).where(is_response, 0), returns
