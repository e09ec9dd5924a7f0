"""The sections of a config. The docstring of each setting is its text in `--help`.

A section may have a method `clashes`, which yields (is wrong, message) for settings that do not go together.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from stepward.config.data import DataConfig
from stepward.config.generator import FormatConfig, GenerateConfig, GeneratorConfig, SamplingConfig, WarmupConfig
from stepward.config.labels import LabelConfig
from stepward.config.ppo import PPOConfig, RewardConfig
from stepward.config.reward_models import EvaluateConfig, PRMConfig, RewardModelConfig, is_judge
from stepward.config.selection import SelectConfig
from stepward.config.servers import ServerConfig, TeacherConfig
from stepward.config.values import Precision, Whole, incidental


@dataclass
class WandbConfig:
    """Where the curves go. wandb's own environment variables work too."""

    project: str | None = None
    """Default: WANDB_PROJECT, or "stepward"."""
    entity: str | None = None
    """The team or user."""
    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    """The default, "auto", follows WANDB_MODE and `wandb offline`. Without a login, no run is online."""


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
    server: ServerConfig = field(default_factory=ServerConfig)
    warmup: WarmupConfig = field(default_factory=WarmupConfig)
    generate: GenerateConfig = field(default_factory=GenerateConfig)
    label: LabelConfig = field(default_factory=LabelConfig)
    teacher: TeacherConfig = field(default_factory=TeacherConfig)
    prm: PRMConfig = field(default_factory=PRMConfig)
    orm: RewardModelConfig = field(default_factory=RewardModelConfig)
    evaluate: EvaluateConfig = field(default_factory=EvaluateConfig)
    select: SelectConfig = field(default_factory=SelectConfig)
    reward: RewardConfig = field(default_factory=RewardConfig)
    ppo: PPOConfig = field(default_factory=PPOConfig)
    wandb: WandbConfig = field(default_factory=WandbConfig)
    report_to: list[str] | str = incidental("wandb")
    """Where PPO's curves go, besides metrics.jsonl: wandb, tensorboard, other trackers of transformers, or none."""

    @property
    def trackers(self) -> list[str]:
        names = self.report_to.split(",") if isinstance(self.report_to, str) else self.report_to
        return [name for name in dict.fromkeys(map(str.strip, names)) if name not in ("", "none")]

    def networks(self, kinds: Iterable[str]) -> list[str]:
        """Those of "prm" and "orm" that are models, where the PRM may be a program."""
        return [kind for kind in kinds if not (kind == "prm" and is_judge(self.prm.trained))]

    @property
    def ppo_response_length(self) -> int:
        return self.ppo.response_length or self.sampling.response_length

    @property
    def ppo_response_length_key(self) -> str:
        """The setting that a message should tell the user to change."""
        return "ppo.response_length" if self.ppo.response_length else "sampling.response_length"

    @property
    def longest_response(self) -> int:
        return max(self.sampling.response_length, self.ppo_response_length)
