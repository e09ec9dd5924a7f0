"""PPO with a PRM's step scores as token-level rewards and an ORM's score as the terminal reward."""

from rl.reward import Reward
from rl.trainer import PPOTrainer
from stepward.config import PPOConfig, RewardConfig

__all__ = ["PPOConfig", "PPOTrainer", "Reward", "RewardConfig"]
