"""One typed description of a whole experiment, a section a stage."""

from stepward.config.data import ChainsConfig, DataConfig, LogicConfig
from stepward.config.generator import FormatConfig, SamplingConfig, ScratchConfig
from stepward.config.models import ModelSettings, SupervisedConfig
from stepward.config.ppo import PPOConfig, RewardConfig
from stepward.config.schema import Config

__all__ = [
    "ChainsConfig",
    "Config",
    "DataConfig",
    "FormatConfig",
    "LogicConfig",
    "ModelSettings",
    "PPOConfig",
    "RewardConfig",
    "SamplingConfig",
    "ScratchConfig",
    "SupervisedConfig",
]
