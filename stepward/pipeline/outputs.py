"""The files that a stage leaves in a run folder, and whether they are all still there and whole."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from stepward.stages import Stage
from stepward.utils.damage import SELF_CHECKING, is_damaged
from stepward.utils.files import CARD
from stepward.utils.written import is_written, written_files

_EDITABLE = ("solutions.jsonl", "labels.jsonl")  # users may take rows out
_DISPOSABLE = (".", "checkpoint-", "wandb", "runs", CARD)  # a finished stage does not need what has such a name


def output_paths(folder: Path, stage: Stage) -> list[Path]:
    return [folder / name for name in (stage.output, *stage.extras) if name]


def is_output(folder: Path, stage: Stage, path: Path) -> bool:
    """Whether the stage writes this path, and so replaces it when it runs again."""
    return any(is_written(output, path) for output in output_paths(folder, stage))


def output_name(stage: Stage) -> str:
    """What a later stage reads of this one."""
    return "ppo/final" if stage.name == "ppo" else stage.output or stage.extras[0]


def output_sizes(folder: Path, stage: Stage) -> dict[str, int]:
    """The bytes of each file of a stage, by its path in the run folder."""
    files = (file.relative_to(folder) for path in output_paths(folder, stage) for file in written_files(path))
    needed = (file for file in files if not any(part.startswith(_DISPOSABLE) for part in file.parts))
    return {file.as_posix(): (folder / file).stat().st_size for file in needed}


def has_summary(folder: Path) -> bool:
    return (folder / "summary.json").is_file() and not is_damaged(folder / "summary.json")


def find_damage(folder: Path, stage: Stage, written: Mapping[str, int]) -> str | None:
    """In words, the first file that is missing or cut short. `written` is empty for runs that recorded no sizes."""
    sizes = output_sizes(folder, stage)
    for name in (*_essentials(folder, stage), *written):
        if is_output(folder, stage, folder / name) and not (folder / name).exists():
            return f"{folder / name} is missing"
    for name, size in sizes.items():
        path, expected = folder / name, written.get(name)
        if size == expected or (written and expected is None):
            continue
        least = 0 if path.suffix in SELF_CHECKING else 1 if name in _EDITABLE else expected or 0
        if size < least or is_damaged(path):
            return f"{path} is cut short or damaged"
    return None


def _essentials(folder: Path, stage: Stage) -> Iterator[str]:
    if stage.output is None:
        yield from stage.extras
        return
    yield (name := output_name(stage))
    if (model := folder / name).is_dir():
        prefix = "adapter_" if any(model.glob("adapter_*")) else ""
        yield from (f"{name}/{prefix}config.json", f"{name}/tokenizer_config.json")
        if not any(model.glob("*.safetensors")):
            yield f"{name}/{prefix}model.safetensors"
    if stage.name == "ppo":
        yield "ppo/metrics.jsonl"
