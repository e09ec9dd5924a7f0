"""The base of all trainers: transformers' `Trainer`, made to resume exactly under any launch."""

import json
import logging
import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from safetensors import SafetensorError
from torch import nn
from transformers import Trainer

from stepward.errors import InputError
from stepward.runtime.devices import all_reduce_max, broadcast_from_main
from stepward.runtime.signals import Stopped, asked_to_stop, stops_deferred
from stepward.runtime.stopwatch import timed
from stepward.runtime.zero import adapt_deepspeed, fetch_whole_blocks, gathered_parameters
from stepward.training.checkpoints import STATE, checkpoint_at, last_checkpoint, new_checkpoint, prune
from stepward.training.common import without_unused_parameters
from stepward.utils.damage import first_damaged
from stepward.utils.files import write_json

logger = logging.getLogger(__name__)

_LAUNCH = "launch.json"


class ResumableTrainer(Trainer):
    """A checkpoint is whole or absent, holds no value that has diverged, and is also written on a signal to stop.

    A subclass saves and loads its weights, and whatever else it must remember. This class adds the optimiser, the
    schedule, the random state and the position in the data.
    """

    name = "training"  # in messages
    remedy = "Lower its learning_rate"  # for a loss that is not finite

    def save_progress(self, folder: Path) -> None:
        raise NotImplementedError

    def load_progress(self, folder: Path) -> None:
        """The model is not sharded yet."""
        raise NotImplementedError

    def on_prepared(self) -> None:
        """Called once the model is wrapped and sharded, before the first step."""

    def can_pause(self) -> bool:
        """Whether a checkpoint can be made after this step."""
        return True

    def is_done(self) -> bool:
        return bool(self.state.global_step >= self.state.max_steps)

    @property
    def zero_stage(self) -> int:
        """That of the running engine, once there is one. 0 is no sharding."""
        if not self.is_deepspeed_enabled:
            return 0
        engine, plugin = self.deepspeed, self.accelerator.state.deepspeed_plugin
        return int(plugin.zero_stage if engine is None else engine.zero_optimization_stage())

    def gathered_parameters(self, modify: bool = False) -> AbstractContextManager[None]:
        """Within the block the model has all its weights. Every process must enter."""
        return gathered_parameters(self.model_wrapped, modify)

    def train(self, resume_from_checkpoint: str | Path | bool | None = None, **options: Any) -> Any:
        """With `True`, from the last checkpoint if there is one."""
        checkpoint = resume_from_checkpoint
        if checkpoint is True:
            checkpoint = broadcast_from_main(lambda: last_checkpoint(Path(self.args.output_dir)))
        if checkpoint:
            logger.info("%s: resuming from %s.", self.name, checkpoint)
            self._check_launch(Path(str(checkpoint)))
            with self._readable(checkpoint):
                self.load_progress(Path(str(checkpoint)))
        with stops_deferred():
            return super().train(str(checkpoint) if checkpoint else None, **options)

    def close(self) -> None:
        """Let go of DeepSpeed's engine, which would keep the model and its optimiser alive through later stages."""
        if self.is_deepspeed_enabled and self.deepspeed is not None:
            self.deepspeed.destroy()

    def log(self, logs: dict[str, Any], start_time: float | None = None) -> None:
        for name in ("loss", "grad_norm"):
            self.require_finite(logs.get(name, 0.0))
        super().log(logs, start_time)

    def require_finite(self, value: float) -> None:
        if not math.isfinite(value):
            raise FloatingPointError(
                f"The loss of {self.name} or its gradient is not finite at step {self.state.global_step}. "
                f"The checkpoints from before are intact. {self.remedy}; with --overwrite, {self.name} starts anew."
            )

    def create_accelerator_and_postprocess(self) -> None:
        super().create_accelerator_and_postprocess()
        if self.is_deepspeed_enabled:
            adapt_deepspeed(self.accelerator.state.deepspeed_plugin.deepspeed_config)

    def _prepare_for_training(self, max_steps: int, train_dataloader: Any, resume_from_checkpoint: str | None) -> Any:
        """`Trainer` would ask DeepSpeed for the frozen weights too, which no checkpoint holds."""
        prepared = super()._prepare_for_training(max_steps, train_dataloader, None)
        if self.zero_stage == 3:
            fetch_whole_blocks(self.deepspeed)
        if resume_from_checkpoint is not None:
            with self._readable(resume_from_checkpoint):
                needed = ("latest" if self.is_deepspeed_enabled else "optimizer.pt", "scheduler.pt")
                if missing := [name for name in needed if not Path(resume_from_checkpoint, name).is_file()]:
                    raise OSError(f"{missing[0]} is missing")
                if self.is_deepspeed_enabled:
                    tag = Path(resume_from_checkpoint, "latest").read_text(encoding="utf-8").strip()
                    if not tag or not Path(resume_from_checkpoint, tag).is_dir():
                        raise OSError("the folder that its file `latest` names is missing")
                    self.deepspeed.load_checkpoint(resume_from_checkpoint, load_module_strict=False)
                else:
                    self.optimizer.optimizer.register_load_state_dict_pre_hook(without_unused_parameters)
                self._load_optimizer_and_scheduler(resume_from_checkpoint)
                if json.loads(Path(resume_from_checkpoint, STATE).read_bytes())["max_steps"] != max_steps:
                    self._follow_new_schedule()
        self.on_prepared()
        return prepared

    def _follow_new_schedule(self) -> None:
        """The optimiser's state has the rate at which the earlier, shorter schedule ended, which is often 0."""
        schedule: Any = getattr(self.lr_scheduler, "scheduler", self.lr_scheduler)  # accelerate may have wrapped it
        groups = schedule.optimizer.param_groups
        for group, peak, factor in zip(groups, schedule.base_lrs, schedule.lr_lambdas, strict=True):
            group["lr"] = peak * factor(schedule.last_epoch)

    def _load_from_checkpoint(self, resume_from_checkpoint: str, model: nn.Module | None = None) -> None:
        """`train` has done it."""

    def _run_epoch(self, *arguments: Any, **options: Any) -> None:
        """Resumed after its last step, `Trainer` would take one more."""
        if self.is_done():
            self.control.should_training_stop = True
        else:
            super()._run_epoch(*arguments, **options)

    def _maybe_log_save_evaluate(self, *arguments: Any, **options: Any) -> None:
        signal = all_reduce_max(asked_to_stop()) if self.can_pause() else 0
        if signal or self.control.should_save:
            self.control.should_log = True  # which checks the loss, and puts it in the checkpoint's history
        super()._maybe_log_save_evaluate(*arguments, **options)
        if signal:
            self.pause()
            raise Stopped(signal)

    def pause(self) -> None:
        """Make a checkpoint of this step, unless there is one."""
        folder, step = Path(self.args.output_dir), self.state.global_step
        is_saved = broadcast_from_main(lambda: last_checkpoint(folder) == checkpoint_at(folder, step))
        if step and not is_saved:
            self._save_checkpoint(self.model_wrapped, None)

    def _save_checkpoint(self, model: nn.Module, trial: Any) -> None:
        self.store_flos()
        with timed("checkpoint"), new_checkpoint(Path(self.args.output_dir), self.state.global_step) as folder:
            self.save_progress(folder)
            self._save_optimizer(folder)
            self._save_rng_state(str(folder))
            if self.args.should_save:
                write_json(folder / _LAUNCH, self._launch())
                self.state.save_to_json(folder / STATE)
        if self.args.should_save:
            prune(Path(self.args.output_dir), self.args.save_total_limit or 1, [self.state.best_global_step])

    def _save_optimizer(self, folder: Path) -> None:
        if not self.is_deepspeed_enabled:
            return self._save_optimizer_and_scheduler(str(folder))
        self.deepspeed.save_checkpoint(str(folder), exclude_frozen_parameters=True)
        if self.args.should_save:
            torch.save(self.lr_scheduler.state_dict(), folder / "scheduler.pt")

    def _launch(self) -> dict[str, int]:
        return {"world_size": self.args.world_size, "zero_stage": self.zero_stage}

    def _check_launch(self, checkpoint: Path) -> None:
        now = self._launch()
        with self._readable(checkpoint):
            is_noted = (checkpoint / _LAUNCH).is_file()
            then = json.loads((checkpoint / _LAUNCH).read_bytes()) if is_noted else now | {"zero_stage": 0}
        if then != now:
            words = "{world_size} processes and ZeRO stage {zero_stage}".format_map
            raise InputError(
                f"The checkpoint {checkpoint} was made with {words(then)}, and this launch has {words(now)}. "
                f"Launch as then, or delete {checkpoint.parent} to start {self.name} again."
            )

    @contextmanager
    def _readable(self, checkpoint: object) -> Iterator[None]:
        try:
            if damaged := first_damaged(Path(str(checkpoint)), "**/*"):
                raise OSError(f"{damaged} is cut short or damaged")
            yield
        except (OSError, EOFError, SafetensorError, UnpicklingError, json.JSONDecodeError) as error:
            raise InputError(
                f"The checkpoint {checkpoint} cannot be resumed: {error}. Restore it, or delete the folder to go on "
                "from the checkpoint before it."
            ) from error
