"""Trying the real stages in a temporary folder, and measuring them."""

import gc
import logging
import pkgutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from accelerate.utils import gather_object

from stepward.config import Config
from stepward.config.loading import with_settings
from stepward.doctor.disk import Written, folder_size, must_download
from stepward.doctor.random_models import NamedModel, named_models, random_model_settings, write_random_model
from stepward.doctor.trials import TRIALS, Trial, TrialRun
from stepward.doctor.workload import Workload, estimated_seconds
from stepward.errors import InputError
from stepward.memory import out_of_memory_advice
from stepward.memory.measuring import main_memory_capped, peak_memory
from stepward.memory.phases import peak
from stepward.memory.setup import Setup
from stepward.memory.usage import GIB
from stepward.models.engine import cuda_graphs, forward, kernels
from stepward.runtime.devices import distributed_state, release_freed_memory
from stepward.runtime.stopwatch import recording
from stepward.stages import Stage
from stepward.utils.files import remove
from stepward.utils.resource_errors import full_memory_explained

_BYTES_PER_TOKEN = 10  # a record holds a solution twice, as its text and as its steps


@dataclass
class TrialRunner:
    load: Workload
    folder: Path
    random_models: dict[Path, NamedModel] = field(default_factory=dict)
    written: dict[str, Written] = field(default_factory=dict)
    fallbacks: list[str] = field(default_factory=list)  # the engine's warnings that it takes a slower path

    @property
    def downloads(self) -> int:
        """The bytes of the weights that the real run has yet to fetch."""
        return sum(folder_size(folder) for folder, model in self.random_models.items() if must_download(model))

    def with_real_names(self, message: str) -> str:
        for folder, model in self.random_models.items():
            message = message.replace(str(folder), model.name or "model.scratch")
        return message

    def try_stage(self, stage: Stage, setup: Setup) -> dict[str, float]:
        """The stage's figures, each the largest of all processes."""
        real, trial = self.load.run, TRIALS[stage.name](self.load)
        advice = partial(out_of_memory_advice, real.config, stage.name, setup.question_length)
        with full_memory_explained(stage.name, advice), main_memory_capped(setup):
            run = TrialRun(self._config(stage, trial), self.folder / "run", real=real, trial=trial)
            for name, records in trial.files.items():
                run.write(name, records)
            function = pkgutil.resolve_name(stage.function)
            free_memory()
            distributed_state().wait_for_everyone()
            with self._warnings_silenced(), peak_memory() as memory, recording() as timings:
                start = time.monotonic()
                results = function(run)
                seconds = time.monotonic() - start
        _require_ratings(results)
        distributed_state().wait_for_everyone()
        figures = {
            "peak_gib": memory.device / GIB,
            "main_gib": memory.main / GIB,
            "planned_gib": peak(setup, stage.name)[1].total / GIB,
            "hours": estimated_seconds(trial.calls, timings, seconds) / 3600,
            "trial_seconds": seconds,
        }
        (written,) = gather_object([self._clear(run, stage)] if distributed_state().is_main_process else [])
        self.written[stage.name], everyone = written, gather_object([figures])
        return {name: max(row[name] for row in everyone) for name in figures} | {"disk_gib": written.kept / GIB}

    @contextmanager
    def _warnings_silenced(self) -> Iterator[None]:
        """What a random model writes would raise every alarm. The engine's warnings hold for the real model too."""

        def keep(message: str, *values: object) -> None:
            self.fallbacks.append(message % values if values else message)

        with ExitStack() as stack:
            for module in (forward, kernels, cuda_graphs):
                stack.enter_context(patch.object(module.logger, "warning", keep))
            stack.callback(logging.disable, logging.NOTSET)
            logging.disable(logging.WARNING)
            yield

    def _config(self, stage: Stage, trial: Trial) -> Config:
        """The real config, scaled down, with random weights, and with nothing that writes outside the folder."""
        real = self.load.run.config
        settings: dict[str, Any] = {"report_to": "none", "teacher.cache_dir": None}
        if real.server.base_url is not None:
            settings["server.model"] = real.server.model or self.load.run.generator_source[0]
        for model in named_models(real, stage.name):
            if stage.name != "warmup" or model.name is not None:
                settings |= random_model_settings(model, real, self._random_model(model))
        if stage.name != "warmup":
            settings["warmup.source"] = "none"
        return with_settings(real, settings | dict(trial.settings))

    def _random_model(self, model: NamedModel) -> Path:
        for folder, known in self.random_models.items():
            if (known.name, known.revision, known.is_scorer) == (model.name, model.revision, model.is_scorer):
                return folder
        folder = self.folder / model.key
        if distributed_state().is_main_process:
            write_random_model(model, self.load.run.config, folder)
        distributed_state().wait_for_everyone()
        self.random_models[folder] = model
        return folder

    def _clear(self, run: TrialRun, stage: Stage) -> Written:
        """What the real stage would write, going by the trial's files. Those that no trial reads are removed."""
        places = [run.unfinished(stage.name), run.folder / str(stage.output)]
        checkpoints = [path for place in places for path in place.glob("checkpoint-*")]
        saved = max(map(folder_size, checkpoints), default=0) * run.trial.checkpoints
        for path in checkpoints:
            remove(path)
        records = run.trial.rows * (self.load.question_length + run.config.longest_response) * _BYTES_PER_TOKEN
        kept = folder_size(places[1]) + records
        remove(run.folder / "warmup")
        return Written(kept + saved, records) if stage.name == "ppo" else Written(kept, saved + records)


def _require_ratings(results: dict[str, Any]) -> None:
    """The real stage goes on after a few solutions that the teacher did not rate, and the trial has only a few."""
    teacher = results.get("label", {}).get("teacher")
    if teacher and teacher["failed"] == teacher["solutions"]:
        raise InputError(
            f"The teacher {teacher['model']} rated no solution: {', '.join(teacher['failures'])}. Choose another in "
            "teacher.model or teacher.model_name_or_path, raise teacher.max_reply_tokens, or shorten the responses."
        )


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
    release_freed_memory()
