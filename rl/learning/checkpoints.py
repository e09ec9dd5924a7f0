"""The weights of a PPO checkpoint: the policy as a plain transformers or PEFT folder, and the critic beside it."""

from pathlib import Path

from peft import PeftModel, load_peft_weights, set_peft_model_state_dict

from rl.learning.actor_critic import ActorCritic
from stepward.models.loading import load_model
from stepward.training.common import load_trainable, save_trainable

CRITIC = "critic.safetensors"


def save_critic(model: ActorCritic, folder: Path) -> None:
    save_trainable(model.critic, folder / CRITIC)


def load_weights(model: ActorCritic, folder: Path) -> None:
    load_trainable(model.critic, folder / CRITIC)
    if isinstance(model.policy, PeftModel):
        if not (folder / "adapter_model.safetensors").is_file():  # PEFT would look on the Hub
            raise OSError("adapter_model.safetensors is missing")
        set_peft_model_state_dict(model.policy, load_peft_weights(str(folder.resolve()), "cpu"))
    else:
        model.policy.load_state_dict(load_model(str(folder.resolve()), model.policy.dtype).state_dict())
