"""Settings of PPO and of its reward."""

from dataclasses import dataclass
from typing import Literal

from stepward.config.values import Count, NonNegative, Positive, Probability, Schedule, Whole


@dataclass
class RewardConfig:
    """PPO's reward. A model whose weight is 0 is never loaded."""

    prm_weight: NonNegative = 1.0
    """Weight of the shaped step scores."""
    orm_weight: NonNegative = 1.0
    """Weight of the ORM's score."""
    checker_weight: NonNegative = 0.0
    """Weight of the answer checker's verdict; above 0 it needs gold answers."""
    shaping: Literal["raw", "clip"] = "clip"
    """How step scores become rewards: "raw" pays for every step, "clip" only charges for doubtful ones."""
    clip_threshold: Probability | None = None
    """The score below which "clip" charges. Default: the mean step score among samples of the problem."""
    no_answer_penalty: NonNegative = 1.0
    """Taken from a response that ends with no final answer. Under "clip", giving up would otherwise be free."""
    truncated: Literal["no_outcome", "score"] = "no_outcome"
    """A response cut at the length limit gets no ORM or checker reward, or is scored like any other."""


@dataclass
class PPOConfig:
    """PPO, with the field names of TRL's PPOConfig and of TrainingArguments where they mean the same."""

    total_episodes: Count = 12_800
    """Responses to sample and learn from, rounded up to whole updates."""
    per_device_train_batch_size: Count = 16
    """Most responses in a forward pass."""
    gradient_accumulation_steps: Count = 4
    """An update samples this times per_device_train_batch_size responses in each process."""
    max_tokens_per_pass: Count = 2048
    """Most tokens in a forward pass, shared beginnings counted once. Changes memory, not the result."""
    num_generations: Count = 4
    """Responses to each problem of an update."""
    num_ppo_epochs: Count = 2
    """Passes over an update's responses."""
    num_mini_batches: Count = 2
    """Optimiser steps in each pass."""
    response_length: Count | None = None
    """Most tokens in a response. Default: sampling.response_length."""
    temperature: Positive | None = None
    """Temperature of sampling and of all log-probs. Default: sampling.temperature."""
    missing_eos_penalty: NonNegative | None = 1.0
    """Taken from the reward of a response that is cut at the length limit."""
    learning_rate: Positive = 3e-6
    """Peak learning rate of the policy."""
    lr_scheduler_type: Schedule = "linear"
    """Course of the learning rates."""
    warmup_steps: Whole = 0
    """Updates over which the learning rates rise."""
    weight_decay: NonNegative = 0.0
    """Weight decay of the policy."""
    max_grad_norm: NonNegative = 1.0
    """Gradients are scaled down to this norm; 0 leaves them alone."""
    separate_critic: bool = False
    """Give the value head its own copy of the backbone, instead of the policy's."""
    critic_learning_rate: Positive | None = None
    """Peak learning rate of the value head and of a separate backbone. Default: learning_rate."""
    critic_warmup_steps: Whole = 0
    """Updates at the start in which only the critic learns."""
    kl_coef: NonNegative = 0.05
    """Weight of the per-token KL term against the starting model."""
    kl_estimator: Literal["k1", "k3"] = "k1"
    """Estimator of that KL: the log-ratio itself, or the form that is never negative."""
    cliprange: Positive = 0.2
    """How far the probability ratio may move from 1."""
    cliprange_value: Positive = 0.2
    """How far a value may move from its prediction at sampling time."""
    vf_coef: NonNegative = 0.1
    """Weight of the value loss."""
    gamma: Probability = 1.0
    """Discount."""
    lam: Probability = 0.95
    """Lambda of GAE."""
    gradient_checkpointing: bool = False
    """Recompute all activations in the backward pass, and not just the cheap ones, to save more memory."""
    save_steps: Count = 20
    """Updates between checkpoints. Each checkpoint is measured on the validation problems."""
    save_total_limit: Count = 2
    """Checkpoints to keep. The best and the last always stay."""
    num_sample_generations: Whole = 10
    """Times in a run that a table of responses is logged."""
