"""Whether the disk has room for what the run will write and download."""

import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import constants, try_to_load_from_cache

from stepward.doctor.random_models import NamedModel
from stepward.errors import InputError
from stepward.memory.usage import GIB, gib

_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


@dataclass(frozen=True)
class Written:
    """The bytes of a stage."""

    kept: float
    passing: float  # besides, until it ends


def folder_size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def nearest_folder(path: Path) -> Path:
    """The path itself, or the first of its parents that exists."""
    return next(filter(Path.exists, [path.resolve(), *path.resolve().parents]))


def is_writable(folder: Path) -> bool:
    return folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)


def must_download(model: NamedModel) -> bool:
    if model.name is None or Path(model.name).expanduser().is_dir():
        return False
    found = (try_to_load_from_cache(model.name, file, revision=model.revision) for file in _WEIGHT_FILES)
    return not any(isinstance(path, str) for path in found)


def check_disk(folder: Path, written: Mapping[str, Written | None], downloads: float, reclaimed: float) -> str:
    """`written` is in the order of the stages, with None for those not tried. `reclaimed` bytes will be free again."""
    place, cache = nearest_folder(folder), nearest_folder(Path(constants.HF_HUB_CACHE))
    if not is_writable(place):
        raise InputError(f"Cannot write to {folder}. Choose another --run_dir.")
    kept = needed = 0.0
    for stage in filter(None, written.values()):
        kept += stage.kept
        needed = max(needed, kept + stage.passing)
    free, shares_disk = shutil.disk_usage(place).free + reclaimed, place.stat().st_dev == cache.stat().st_dev
    said = f"The run writes up to {gib(max(needed, GIB / 10))} GiB to {folder}"
    said += f" and downloads {gib(downloads)} GiB of weights" if downloads else ""
    said += "" if all(written.values()) else ", not counting the stages that were not tried"
    if needed + downloads * shares_disk > free:
        raise InputError(
            f"{said}, but only {gib(free)} GiB are free. Make room, choose another --run_dir, or write less with "
            "model.use_peft or a lower ppo.save_total_limit."
        )
    if not shares_disk and downloads > (room := shutil.disk_usage(cache).free):
        raise InputError(f"{said}, but {cache} has only {gib(room)} GiB free. Make room, or set HF_HOME elsewhere.")
    return f"{said}. {gib(free)} GiB are free."
