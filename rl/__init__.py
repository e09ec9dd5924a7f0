"""PPO with a PRM's step scores as token-level rewards and an ORM's score as the terminal reward."""

# ruff: noqa: E402
from stepward.runtime.packages import import_package

import_package("rewards")  # first, since a user's own rewards.py may have that name

from rl.reward.mix import Reward
from rl.trainer import PPOTrainer
from stepward.config import PPOConfig, RewardConfig

__all__ = ["PPOConfig", "PPOTrainer", "Reward", "RewardConfig"]
