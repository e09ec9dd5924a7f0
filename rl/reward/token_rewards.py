"""Where a step's reward becomes a token's: each part of the reward is put on the tokens that earn it."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from rl.reward.mix import RewardComponents
from stepward.config import PPOConfig
from stepward.generation.generator import Generator, Sample
from stepward.records import Solution
from stepward.steps import split_steps, step_end_tokens


def step_ends(samples: Sequence[Sample], generator: Generator) -> Tensor:
    """`step_end_indices` of each sample. -> [B, S]."""
    return pad_sequence([torch.tensor(step_end_indices(sample, generator)) for sample in samples], batch_first=True)


def step_end_indices(sample: Sample, generator: Generator) -> tuple[int, ...]:
    """The index of each step's last token. A response with no steps has one, its last token."""
    steps, tokens = split_steps(sample.solution.text, generator.prompt_format), sample.completion.tokens
    unsampled = len(sample.solution.text) - len(generator.decode(tokens))  # a <think> that the template wrote
    steps = tuple(replace(step, end=step.end - unsampled) for step in steps)
    return step_end_tokens(steps, tokens, generator.decode) or (len(tokens) - 1,)


def token_steps(ends: Tensor, is_step: Tensor, n_tokens: int) -> Tensor:
    """The step of each token. Those after the last step's end count as its own. [B, S] -> [B, T]."""
    has_ended = (ends[:, None] < torch.arange(n_tokens)[:, None]) & is_step[:, None]
    return has_ended.sum(2).minimum(is_step.sum(1, keepdim=True) - 1)


def prefix_numbers(solutions: Sequence[Solution]) -> Tensor:
    """For each step, a number that it shares with those after the same steps. Padding gets -1. -> [B, S]."""
    numbers: dict[tuple[str, ...], int] = {}
    rows = [[numbers.setdefault(s.steps[:at], len(numbers)) for at in range(max(1, len(s.steps)))] for s in solutions]
    return pad_sequence(list(map(torch.tensor, rows)), batch_first=True, padding_value=-1)


def reward_parts(
    samples: Sequence[Sample], components: RewardComponents, ends: Tensor, config: PPOConfig, length_penalty: float
) -> dict[str, Tensor]:
    """Each part of the reward but the KL term, on the tokens that earn it. -> [B, T] each."""
    lengths = torch.tensor([len(sample.completion.tokens) for sample in samples])
    n_tokens = int(lengths.max())
    is_response = torch.arange(n_tokens) < lengths[:, None]
    is_cut = torch.tensor([float(not (sample.completion.finished or sample.paused)) for sample in samples])
    by_step = components.by_step
    at_end = components.at_end | {"missing_eos": -(config.missing_eos_penalty or 0) * is_cut}
    parts = {
        **{name: place_step_rewards(part, ends, components.is_step, n_tokens) for name, part in by_step.items()},
        **{name: place_terminal_rewards(part, is_response) for name, part in at_end.items()},
        "length": -length_penalty * is_response,
    }
    return {name: part.float() for name, part in parts.items()}


def place_step_rewards(rewards: Tensor, ends: Tensor, is_step: Tensor, n_tokens: int) -> Tensor:
    """Each step's reward on its last token. Steps that end on one token add up. [B, S] -> [B, T]."""
    placed = rewards.new_zeros(len(rewards), n_tokens)
    return placed.scatter_add_(1, ends.where(is_step, 0), rewards.where(is_step, 0))


def place_terminal_rewards(rewards: Tensor, is_response: Tensor) -> Tensor:
    """Each response's reward on its last token, which is the stop token if it has one. [B] -> [B, T]."""
    last = is_response.sum(1, keepdim=True) - 1
    return torch.where(torch.arange(is_response.shape[1], device=last.device) == last, rewards[:, None], 0)
