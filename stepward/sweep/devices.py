"""Where each worker of a sweep computes."""

import os
from collections.abc import Sequence

import torch

from stepward.errors import InputError
from stepward.runtime.devices import on_cpu
from stepward.runtime.gpu_checks import refuse_unusable_gpu
from stepward.sweep.pool import Placement


def choose_gpus(devices: str | None) -> list[str | None]:
    """From `--devices`, such as "0,1", "cuda:0" or "cpu". The numbers count the visible GPUs, as torch's do."""
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = [name.strip() for name in visible.split(",")][:count] if visible else list(map(str, range(count)))
    if devices is None:
        if on_cpu():
            refuse_unusable_gpu()
        return [*gpus] or ["" if on_cpu() else None]
    known = {"cpu": ""} | {str(index): gpu for index, gpu in enumerate(gpus)}
    names = [name.strip() for name in devices.split(",")]
    numbers = ["0" if name == "cuda" else name.removeprefix("cuda:") for name in names]
    for name, number in zip(names, numbers, strict=True):
        if number not in known:
            raise InputError(f"--devices names {name!r}, which this machine lacks. Choose from: {', '.join(known)}.")
    return [known[number] for number in numbers]


def placements(gpus: Sequence[str | None], workers: int | None, most: int) -> list[Placement]:
    """The workers, dealt out to the devices. `most` is the number of stages that can ever run at once."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(most, workers or (cores if list(gpus) == [""] else len(gpus)))
    threads = max(1, min(torch.get_num_threads(), cores // max(1, count)))
    return [Placement(gpus[index % len(gpus)], threads) for index in range(count)]
