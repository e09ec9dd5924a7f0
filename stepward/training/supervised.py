"""The trainer that SFT and the reward models share."""

from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import PreTrainedModel

from stepward.config import SupervisedConfig
from stepward.models.engine.fused_modules import fuse_modules
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.merging import merge_adapter
from stepward.run import Run
from stepward.training.common import load_trainable, save_trainable, show_progress, trainer_arguments
from stepward.training.trainer import ResumableTrainer

_WEIGHTS = "tuned.safetensors"


class SupervisedTrainer(ResumableTrainer):
    def fit(self, stage: str) -> dict[str, float]:
        """Train behind a progress bar, from the last checkpoint if there is one. The loss is the mean of all steps."""
        self.name, self.remedy = stage, f"Lower {stage.removeprefix('train-')}.learning_rate"
        show_progress(self, stage, "loss")
        fuse_modules(self.model)
        self.train(resume_from_checkpoint=True)
        rows = [{"step": 0}, *(row for row in self.state.log_history if "loss" in row)]
        summed = sum(row["loss"] * (row["step"] - before["step"]) for before, row in pairwise(rows))
        return {"steps": self.state.global_step, "loss": summed / self.state.global_step}

    def training_step(self, *arguments: Any, **options: Any) -> torch.Tensor:
        with upcast_matmuls(torch.bfloat16 if self.args.bf16 else torch.float32):
            return super().training_step(*arguments, **options)

    def merged(self, dtype: torch.dtype = torch.float32) -> PreTrainedModel:
        """The model with its adapter merged, in `dtype`. Without an adapter, the model as it is.

        Call it within `gathered_parameters`.
        """
        return merge_adapter(self.model, dtype) if isinstance(self.model, PeftModel) else self.model

    def save_progress(self, folder: Path) -> None:
        if self.args.should_save and not self.is_deepspeed_enabled:  # whose own checkpoint has the weights
            save_trainable(self.model, folder / _WEIGHTS)

    def load_progress(self, folder: Path) -> None:
        if not self.is_deepspeed_enabled:
            load_trainable(self.model, folder / _WEIGHTS)


def supervised_arguments(config: SupervisedConfig, run: Run, stage: str) -> dict[str, Any]:
    values = {entry.name: getattr(config, entry.name) for entry in fields(SupervisedConfig)}
    values["activation_checkpointing"] = values.pop("gradient_checkpointing")
    common = trainer_arguments(run.unfinished(stage), run.seed(stage), run.dtype)
    return common | values | {"max_steps": config.max_steps or -1, "logging_steps": 10}
