"""What a plan is for: a config, a launch and a device, and the sizes that follow from the three."""

import math
import os
from dataclasses import dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path

import psutil

from stepward.config import Config, ModelSettings
from stepward.errors import InputError
from stepward.memory.launches import Launch
from stepward.memory.shapes import Shape, shape_of
from stepward.memory.usage import QUESTION_LENGTH

_CHARACTERS_PER_TOKEN = 3
_TEMPLATE_TOKENS = 32


@dataclass(frozen=True)
class Device:
    is_gpu: bool
    memory: float  # bytes for one process
    has_bfloat16: bool = True
    main_memory: float | None = None  # beside a GPU, the bytes of the whole machine, where they are known


def planned_device(launch: Launch, kind: str | None = None, memory: float | None = None) -> Device:
    """This machine's, unless `memory` gives the bytes of some GPU, or with the kind "cpu" of some machine."""
    if memory is not None and kind != "cpu":
        return Device(True, memory)
    gpus, has_bfloat16 = _this_machine()
    if gpus and kind != "cpu":
        return Device(True, min(gpus[: launch.local_processes]), has_bfloat16, _main_memory())
    if kind == "gpu":
        raise InputError("This machine has no GPU. Give the GiB of the one to plan for, as in --memory 24.")
    return Device(False, (memory or _main_memory()) / launch.local_processes, has_bfloat16 and not gpus)


def _this_machine() -> tuple[list[int], bool]:
    """The bytes of each GPU, and whether it computes in bfloat16. Importing torch would triple the time of a plan."""
    if version("torch").endswith("+cpu") and (processor := Path("/proc/cpuinfo")).is_file():
        return [], not {"avx512_bf16", "amx_bf16"}.isdisjoint(processor.read_text().split())
    import torch

    from stepward.runtime.devices import compute_dtype

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    gpus = [torch.cuda.get_device_properties(number).total_memory for number in range(count)]
    return gpus, compute_dtype("auto") == torch.bfloat16


def _main_memory() -> int:
    """A container may be allowed less than the machine has."""
    limit = Path("/sys/fs/cgroup/memory.max")
    allowed = limit.read_text().strip() if limit.is_file() else ""
    total = psutil.virtual_memory().total
    return min(total, int(allowed)) if allowed.isdecimal() else total


@dataclass(frozen=True)
class Setup:
    config: Config
    launch: Launch
    device: Device
    question_length: int = QUESTION_LENGTH

    @property
    def dtype_size(self) -> int:
        """The bytes of a number in the compute dtype."""
        precision = self.config.precision
        return 2 if precision == "bfloat16" or (precision == "auto" and self.device.has_bfloat16) else 4

    @property
    def main_memory(self) -> float:
        """A process's share of the main memory, where it computes on a GPU."""
        return (self.device.main_memory or math.inf) / self.launch.local_processes

    @property
    def prefix_length(self) -> int:
        """Tokens that all prompts share, roughly: they are held once, and so count for little."""
        prompt_format = self.config.format
        texts = [
            prompt_format.system_prompt or "",
            *(example.question + example.solution for example in prompt_format.examples),
        ]
        return _TEMPLATE_TOKENS + sum(map(len, texts)) // _CHARACTERS_PER_TOKEN

    @property
    def solution_length(self) -> int:
        return self.question_length + self.config.sampling.response_length

    def generator(self) -> Shape:
        return self._shape(self.config.model, "model.model_name_or_path")

    def reward_model(self, kind: str) -> Shape:
        """Its shape in training. A finished one has its adapter merged."""
        settings, generator = getattr(self.config, kind), self.config.model
        if settings.trained:
            return self.named(settings.trained, f"{kind}.trained").backbone()
        if settings.model_name_or_path is None:
            settings = replace(
                settings, model_name_or_path=generator.model_name_or_path, model_revision=generator.model_revision
            )
        return self._shape(settings, f"{kind}.model_name_or_path").backbone()

    def teacher(self) -> Shape:
        teacher = self.config.teacher
        return self.named(str(teacher.model_name_or_path), "teacher.model_name_or_path", teacher.model_revision)

    def named(self, name: str, key: str, revision: str | None = None) -> Shape:
        return self._shape(ModelSettings(os.path.expanduser(name), revision), key)  # noqa: PTH111  (keeps ./name)

    def _shape(self, section: ModelSettings, key: str) -> Shape:
        settings = ModelSettings(**{entry.name: getattr(section, entry.name) for entry in fields(ModelSettings)})
        return shape_of(settings, key, self.config.model.scratch)
