"""What all trainers share: their arguments, their progress bar, and the weights that they tune."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.optim import Optimizer
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainerControl, TrainerState

from stepward.runtime.devices import COLLECTIVE_TIMEOUT, on_cpu
from stepward.runtime.progress import progress_bar
from stepward.runtime.stopwatch import timed


def trainer_arguments(output_dir: Path, seed: int, dtype: torch.dtype) -> dict[str, Any]:
    """Values for `TrainingArguments` that follow from the machine and are the same in every stage."""
    return {
        "output_dir": str(output_dir),
        "seed": seed,
        "use_cpu": on_cpu(),
        "bf16": dtype == torch.bfloat16,
        "report_to": "none",
        "disable_tqdm": True,
        "dataloader_pin_memory": False,
        "ddp_broadcast_buffers": False,
        "ddp_find_unused_parameters": False,
        "logging_nan_inf_filter": False,
        "ddp_timeout": int(COLLECTIVE_TIMEOUT.total_seconds()),
    }


def without_data_parallel(arguments: Any) -> Any:
    """Without a launcher, `Trainer` would split each batch over all GPUs, which a packed batch cannot bear."""
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


def trainable_parameters(model: nn.Module) -> dict[str, nn.Parameter]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def copy_trainable(model: nn.Module) -> dict[str, torch.Tensor]:
    """The tuned weights as they are now, in main memory."""
    return {name: weight.detach().to("cpu", copy=True) for name, weight in trainable_parameters(model).items()}


def save_trainable(model: nn.Module, path: Path) -> None:
    save_file(copy_trainable(model), path)  # under ZeRO the weights are views of one buffer, which safetensors refuses


def load_trainable(model: nn.Module, path: Path) -> None:
    if not path.is_file():
        raise OSError(f"{path.name} is missing")
    weights = load_file(path)
    if not weights.keys() >= trainable_parameters(model).keys():  # an older one may hold a vision tower's too
        raise OSError(f"{path.name} is of a model with another layout")
    model.load_state_dict(weights, strict=False)


def without_unused_parameters(optimizer: Optimizer, saved: dict[str, Any]) -> None:
    """Fit a saved optimiser to this one. An older one may list a vision tower, which got no gradient and no state."""
    for group, current in zip(saved["param_groups"], optimizer.param_groups, strict=False):
        if len(group["params"]) > len(current["params"]):
            used = [index for index in group["params"] if index in saved["state"]]
            group["params"] = used or group["params"][: len(current["params"])]


def show_progress(trainer: Trainer, desc: str, *shown: str, steps_per_update: int | None = None) -> None:
    """Replace `Trainer`'s printed logs with a bar that shows the named metrics. It counts steps, or PPO's updates."""
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Progress(desc, shown, steps_per_update))


class _Progress(TrainerCallback):
    def __init__(self, desc: str, shown: tuple[str, ...], steps_per_update: int | None) -> None:
        self.desc, self.shown, self._step = desc, shown, ExitStack()
        self.unit, self.steps = ("step", 1) if steps_per_update is None else ("update", steps_per_update)

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar = progress_bar(
            self.desc, state.max_steps // self.steps, self.unit, initial=state.global_step // self.steps
        )

    def on_step_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._step.enter_context(timed("step", args.gradient_accumulation_steps))

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self._step.close()
        if not control.should_log:  # a logged step advances in `on_log`, so that it is drawn with its own metrics
            self._advance(state)

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        if shown := {name: f"{more['logs'][name]:.3f}" for name in self.shown if name in more["logs"]}:
            self.bar.set_postfix(shown, refresh=False)
            self._advance(state)

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.close()

    def _advance(self, state: TrainerState) -> None:
        self.bar.update(state.global_step // self.steps - self.bar.n)
