"""One typed description of a whole experiment, a section a stage."""

from stepward.config.schema import (
    ChainsConfig,
    Config,
    DataConfig,
    FormatConfig,
    GeneratorConfig,
    ModelSettings,
    PPOConfig,
    RewardConfig,
    RewardModelConfig,
    ScratchConfig,
    SupervisedConfig,
)

__all__ = [
    "ChainsConfig",
    "Config",
    "DataConfig",
    "FormatConfig",
    "GeneratorConfig",
    "ModelSettings",
    "PPOConfig",
    "RewardConfig",
    "RewardModelConfig",
    "ScratchConfig",
    "SupervisedConfig",
]
