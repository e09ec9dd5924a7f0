"""Settings of the reward models and of their evaluation."""

from dataclasses import dataclass, field

from stepward.config.models import ModelSettings, SupervisedConfig
from stepward.config.values import Count


@dataclass
class RewardModelConfig(SupervisedConfig, ModelSettings):
    """A reward model and its training."""

    trained: str | None = None
    """A finished reward model, by folder or Hub name, to use instead of training one."""
    max_length: Count | None = None
    """Most tokens of a question with its solution. Default: the model's context length."""


@dataclass
class PRMConfig(RewardModelConfig):
    """The process reward model and its training."""


@dataclass
class EvaluateConfig:
    """What the reward models are measured on, beside the run's held-out labels."""

    files: list[str] = field(default_factory=list)
    """Label files, such as ProcessBench's."""
    foreign_steps: str | None = None
    """A label or problem file of another data set, whose steps the probe puts into solutions."""
