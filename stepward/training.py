"""What all trainers share: their arguments, their progress bar and their way of counting."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainerControl, TrainerState

from stepward.config import SupervisedConfig
from stepward.machine import on_cpu
from stepward.progress import progress_bar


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
    }


def supervised_arguments(config: SupervisedConfig, output_dir: Path, seed: int, dtype: torch.dtype) -> dict[str, Any]:
    values = {entry.name: getattr(config, entry.name) for entry in fields(SupervisedConfig)}
    values["activation_checkpointing"] = values.pop("gradient_checkpointing")
    common = trainer_arguments(output_dir, seed, dtype)
    return common | values | {"max_steps": config.max_steps or -1, "save_strategy": "no", "logging_steps": 10}


def one_device_a_process(arguments: Any) -> Any:
    """Without a launcher, `Trainer` would split each batch over all GPUs, which a packed batch cannot bear."""
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


def fit(trainer: Trainer, label: str) -> dict[str, float]:
    """Run a supervised trainer behind a progress bar."""
    show_progress(trainer, label, "loss")
    result = trainer.train()
    if not torch.tensor(result.training_loss).isfinite():
        raise FloatingPointError(f"The loss of {label} is not finite. Lower its learning_rate.")
    return {"steps": result.global_step, "loss": result.training_loss}


def show_progress(trainer: Trainer, label: str, *shown: str) -> None:
    """Replace `Trainer`'s printed logs with a bar that shows the named metrics."""
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Progress(label, shown))


class _Progress(TrainerCallback):
    def __init__(self, label: str, shown: tuple[str, ...]) -> None:
        self.label, self.shown = label, shown

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar = progress_bar(self.label, state.max_steps, "step", initial=state.global_step)

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.update()

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        if shown := {name: f"{more['logs'][name]:.3f}" for name in self.shown if name in more["logs"]}:
            self.bar.set_postfix(shown, refresh=False)

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.bar.close()
