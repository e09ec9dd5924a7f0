"""The weights of a PPO checkpoint. `Trainer` adds the optimiser, the schedule and its own state."""

import json
from pathlib import Path

from peft import PeftModel, load_peft_weights, set_peft_model_state_dict
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from rl.actor_critic import ActorCritic
from stepward.errors import InputError
from stepward.models import load_model

CRITIC = "critic.safetensors"


def save_critic(model: ActorCritic, folder: Path) -> None:
    save_file({name: weight.detach().contiguous() for name, weight in _tuned(model).items()}, folder / CRITIC)


def load_weights(model: ActorCritic, folder: Path) -> None:
    try:
        for name in (CRITIC, "optimizer.pt", "scheduler.pt"):
            if not (folder / name).is_file():
                raise OSError(f"{name} is missing")
        critic = load_file(folder / CRITIC)
        if critic.keys() != _tuned(model).keys():
            raise OSError("its critic has another layout")
        model.critic.load_state_dict(critic, strict=False)
        if isinstance(model.policy, PeftModel):
            set_peft_model_state_dict(model.policy, load_peft_weights(str(folder.resolve()), "cpu"))
        else:
            model.policy.load_state_dict(load_model(str(folder.resolve()), model.policy.dtype).state_dict())
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"The checkpoint {folder} cannot be resumed: {error}. Restore it, or delete the folder to go on "
            "from the checkpoint before it."
        ) from error


def last_checkpoint(folder: Path) -> Path | None:
    """The newest whole checkpoint. `Trainer` writes its state last, so one without it was cut short."""
    steps = {}
    for state in folder.glob("checkpoint-*/trainer_state.json"):
        try:
            steps[json.loads(state.read_text(encoding="utf-8"))["global_step"]] = state.parent
        except ValueError:
            continue
    return steps[max(steps)] if steps else None


def _tuned(model: ActorCritic) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.critic.named_parameters() if weight.requires_grad}
