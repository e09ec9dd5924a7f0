"""PPO's settings as transformers' `Trainer` takes them."""

from pathlib import Path

import torch
from transformers import TrainingArguments

from rl.rollouts.schedule import BatchSchedule
from stepward.training.common import trainer_arguments, without_data_parallel


def training_arguments(schedule: BatchSchedule, output_dir: Path, dtype: torch.dtype) -> TrainingArguments:
    """`PPOConfig` counts in updates, and `Trainer` in optimiser steps."""
    config, steps = schedule.config, schedule.steps_per_update
    arguments = trainer_arguments(output_dir, schedule.seed, dtype) | {
        "max_steps": schedule.updates * steps,
        "logging_steps": steps,
        "save_steps": config.save_steps * steps,
        "save_total_limit": max(2, config.save_total_limit),  # the best and the last
        "warmup_steps": config.warmup_steps * steps,
        "lr_scheduler_type": config.lr_scheduler_type,
        "max_grad_norm": config.max_grad_norm,
        "ignore_data_skip": True,
        "ddp_find_unused_parameters": config.critic_warmup_steps > 0,
    }
    return without_data_parallel(TrainingArguments(**arguments))
