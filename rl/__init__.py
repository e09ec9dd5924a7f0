"""PPO with a PRM's step scores as token-level rewards and an ORM's score as the terminal reward."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from stepward.config import PPOConfig, RewardConfig

if TYPE_CHECKING:
    from rl.reward import Reward
    from rl.trainer import PPOTrainer

__all__ = ["PPOConfig", "PPOTrainer", "Reward", "RewardConfig"]

# These import torch, which `stepward sweep --help` does without.
_LAZY = {"PPOTrainer": "rl.trainer", "Reward": "rl.reward"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
