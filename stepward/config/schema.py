"""Every setting, with its default and its meaning. The docstrings are the text of `--help`."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal


@dataclass(frozen=True)
class Range:
    """The values that a numeric setting may take."""

    words: str
    low: float
    high: float = math.inf

    def holds(self, value: float) -> bool:
        return math.isfinite(value) and self.low <= value <= self.high


Count = Annotated[int, Range("1 or more", 1)]
Whole = Annotated[int, Range("from 0 to 4294967295", 0, 2**32 - 1)]
Positive = Annotated[float, Range("above 0", math.ulp(0))]
NonNegative = Annotated[float, Range("0 or more", 0)]
Probability = Annotated[float, Range("from 0 to 1", 0, 1)]
Share = Annotated[float, Range("between 0 and 1, both excluded", math.ulp(0), 1 - 1e-9)]
Schedule = Literal["constant", "constant_with_warmup", "linear", "cosine"]
Precision = Literal["auto", "float32", "bfloat16"]
Aggregate = Literal["mean", "min", "product", "last"]
Strategy = Literal["cot", "majority", "orm", "prm", "oracle"]


@dataclass
class ChainsConfig:
    """The generated arithmetic problems, used when data.train is "chains"."""

    count: Count = 24_000
    """Problems to generate, before the split."""
    min_operations: Count = 3
    """Fewest additions and subtractions in a problem."""
    max_operations: Count = 6
    """Most additions and subtractions in a problem."""
    carry_slip: Probability = 0.2
    """Chance that a warm-up example forgets a carry."""
    borrow_slip: Probability = 0.6
    """Chance that a warm-up example forgets a borrow."""


@dataclass
class DataConfig:
    """The problems. No question is in two splits."""

    train: str = "chains"
    """A file, a folder, a Hub data set (owner/name[:config[:split]]), or "chains"."""
    validation: str | None = None
    """Problems that choose the best PPO checkpoint. Default: a part of the training problems."""
    test: str | None = None
    """Problems for the reported accuracy. Default: data.train's own test split, or else a part of it."""
    train_limit: Count | None = None
    """Most training problems, validation problems taken from them included."""
    validation_limit: Count | None = 200
    """Most validation problems."""
    test_limit: Count | None = None
    """Most test problems."""
    holdout: Share = 0.1
    """Share of problems set aside for a split that has no source, and for evaluating the reward models."""
    question_column: str | None = None
    """The column with the question, where it has no usual name."""
    answer_column: str | None = None
    """The column with the gold answer, where it has no usual name."""
    seed: Whole = 0
    """Decides the splits. Apart from the run's seed, so that seeds are compared on the same problems."""
    chains: ChainsConfig = field(default_factory=ChainsConfig)


@dataclass
class Example:
    """A worked example in the prompt."""

    question: str
    solution: str


@dataclass
class FormatConfig:
    """How a question is put to the generator, and how its response is read."""

    system_prompt: str | None = None
    """The system message. Default: whatever the chat template supplies."""
    examples: list[Example] = field(default_factory=list)
    """Worked examples, each {question, solution}, shown as earlier turns."""
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments for the chat template, such as {enable_thinking: false}."""
    step_separator: str = "\n"
    """The text between two steps."""
    think: Literal["ignore", "steps"] = "ignore"
    """What a <think> block is: text that gets no step score, or steps like any others."""


@dataclass
class ModelSettings:
    """A pretrained model and how it is tuned, with the field names of TRL's ModelConfig."""

    model_name_or_path: str | None = None
    """A Hub name or a folder. A reward model without one starts from the generator."""
    model_revision: str | None = None
    """A branch, tag or commit on the Hub."""
    use_peft: bool = False
    """Tune a LoRA adapter instead of all weights."""
    lora_r: Count = 16
    """Rank of the adapter."""
    lora_alpha: Count = 32
    """Scale of the adapter."""
    lora_target_modules: list[str] | None = None
    """Layers that get an adapter. Default: all linear layers."""


@dataclass
class ScratchConfig:
    """The shape of a character-level Llama that starts from random weights."""

    hidden_size: Count = 96
    """Width of the model."""
    intermediate_size: Count = 128
    """Width of the feed-forward layers."""
    num_hidden_layers: Count = 4
    """Depth of the model."""
    num_attention_heads: Count = 6
    """Heads in a layer."""


@dataclass
class GeneratorConfig(ModelSettings):
    """The generator. Without a model_name_or_path it is built as `scratch` says, and needs a warm-up."""

    scratch: ScratchConfig = field(default_factory=ScratchConfig)


@dataclass
class SamplingConfig:
    """Sampling outside PPO. A model's own generation config is ignored, but for its stop tokens."""

    temperature: Positive = 0.7
    """Sampling temperature."""
    top_p: Annotated[float, Range("above 0 and at most 1", math.ulp(0), 1)] = 1.0
    """Draw from the likeliest tokens that together have this probability."""
    top_k: Count | None = None
    """Draw from this many of the likeliest tokens."""
    response_length: Count = 256
    """Most tokens in a response."""
    batch_size: Count = 128
    """Responses decoded at once in a process, in PPO too. Changes speed and memory, not the samples."""


@dataclass
class SupervisedConfig:
    """Supervised training, with the field names of transformers' TrainingArguments."""

    learning_rate: Positive = 2e-5
    """Peak learning rate of AdamW."""
    lr_scheduler_type: Schedule = "linear"
    """Course of the learning rate."""
    warmup_steps: NonNegative = 0.05
    """Steps over which the learning rate rises; below 1, a share of all steps."""
    weight_decay: NonNegative = 0.0
    """Weight decay of AdamW."""
    num_train_epochs: Positive = 1.0
    """Passes over the data."""
    max_steps: Count | None = None
    """Optimiser steps; overrides num_train_epochs."""
    per_device_train_batch_size: Count = 8
    """Solutions in a forward pass."""
    gradient_accumulation_steps: Count = 1
    """Forward passes in an optimiser step."""
    gradient_checkpointing: bool = False
    """Recompute activations in the backward pass, to save memory."""


@dataclass
class WarmupConfig(SupervisedConfig):
    """The optional supervised start of the generator."""

    source: Literal["none", "worked", "own"] = "none"
    """What to imitate: nothing, the data's worked solutions, or the generator's own right solutions."""
    num_samples: Count = 4
    """With "own": solutions sampled for each problem."""


@dataclass
class GenerateConfig:
    """The solutions that get labelled."""

    num_problems: Count | None = None
    """Most training problems to solve. Default: all."""
    num_samples: Count = 8
    """Solutions for each problem."""


@dataclass
class LabelConfig:
    """Step labels."""

    labeller: Literal["exact", "rollout"] = "rollout"
    """Who labels: "exact" checks arithmetic chains; "rollout" samples on from each step."""
    num_rollouts: Count = 4
    """Continuations sampled from each step."""
    bare_answers: Probability = 0.1
    """Share of solutions that also give a made negative: their answer with no steps before it."""


@dataclass
class RewardModelConfig(SupervisedConfig, ModelSettings):
    """A reward model and its training."""

    max_length: Count | None = None
    """Most tokens of a question with its solution. Default: the model's context length."""


@dataclass
class SelectConfig:
    """The comparison of ways to pick an answer, on the test problems."""

    strategies: list[Strategy] = field(default_factory=lambda: ["cot", "majority", "orm", "prm", "oracle"])
    """The ways to compare."""
    num_samples: Count = 16
    """Solutions for each problem; strategies are measured at n = 1, 2, 4 and so on up to this."""
    aggregate: Aggregate = "mean"
    """How step scores become the PRM's score of a solution."""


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


@dataclass
class WandbConfig:
    """Where the curves go. wandb's own environment variables work too."""

    project: str | None = None
    """Default: WANDB_PROJECT, or "stepward"."""
    entity: str | None = None
    """The team or user."""
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    """The default, "auto", follows WANDB_MODE, or else is online after a login and offline without one."""


@dataclass
class Config:
    """A whole experiment."""

    seed: Whole = 0
    """Seed of all sampling and training."""
    precision: Precision = "auto"
    """The default, "auto", is bfloat16 where the hardware computes in it, and float32 elsewhere."""
    data: DataConfig = field(default_factory=DataConfig)
    model: GeneratorConfig = field(default_factory=GeneratorConfig)
    format: FormatConfig = field(default_factory=FormatConfig)
    sampling: SamplingConfig = field(default_factory=SamplingConfig)
    warmup: WarmupConfig = field(default_factory=WarmupConfig)
    generate: GenerateConfig = field(default_factory=GenerateConfig)
    label: LabelConfig = field(default_factory=LabelConfig)
    prm: RewardModelConfig = field(default_factory=RewardModelConfig)
    orm: RewardModelConfig = field(default_factory=RewardModelConfig)
    select: SelectConfig = field(default_factory=SelectConfig)
    reward: RewardConfig = field(default_factory=RewardConfig)
    ppo: PPOConfig = field(default_factory=PPOConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
