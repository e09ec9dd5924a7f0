"""PPO's optimiser: AdamW, with a learning rate for the policy and one for the critic."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.optim import AdamW, Optimizer

from rl.learning.actor_critic import ActorCritic
from stepward.config import PPOConfig
from stepward.runtime.zero import uses_deepspeed
from stepward.training.common import trainable_parameters


def ppo_optimizer(model: ActorCritic, config: PPOConfig, is_policy_frozen: Callable[[], bool]) -> Optimizer:
    policy, critic = (list(trainable_parameters(part).values()) for part in (model.policy, model.critic))
    groups: list[dict[str, Any]] = [
        {"params": policy, "weight_decay": config.weight_decay, "is_policy": True},
        {"params": critic, "lr": config.critic_learning_rate or config.learning_rate},
    ]
    if uses_deepspeed() and not critic:  # it cannot flatten an empty group
        groups.pop()

    withheld: dict[Tensor, Tensor | None] = {}

    def withhold(optimizer: Optimizer, *_: Any) -> None:
        """DeepSpeed gives zeros for a missing gradient, with which AdamW would count a step and decay the weights."""
        for group in optimizer.param_groups:
            if group.get("is_policy") and is_policy_frozen():
                for weight in group["params"]:
                    withheld[weight], weight.grad = weight.grad, None

    def give_back(*_: Any) -> None:
        """With offload, the gradient is a buffer that DeepSpeed goes on using."""
        while withheld:
            weight, weight_gradient = withheld.popitem()
            weight.grad = weight_gradient

    optimizer = AdamW(groups, config.learning_rate, weight_decay=0.0, fused=True)
    optimizer.register_step_pre_hook(withhold)
    optimizer.register_step_post_hook(give_back)
    return optimizer
