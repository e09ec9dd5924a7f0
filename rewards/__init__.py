"""Step labels, and the reward models that learn them."""

from typing import TYPE_CHECKING

from rewards.scorers import OutcomeScorer, StepScorer, aggregate
from stepward.runtime.packages import imported_on_use

__all__ = ["ORM", "PRM", "OutcomeScorer", "StepScorer", "aggregate", "trl_reward", "verl_reward"]

if TYPE_CHECKING:
    from rewards.models import ORM, PRM
    from rewards.reward_functions import trl_reward, verl_reward
else:
    __getattr__ = imported_on_use(
        {"rewards.models": ["ORM", "PRM"], "rewards.reward_functions": ["trl_reward", "verl_reward"]}
    )
