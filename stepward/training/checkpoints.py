"""Folders of checkpoints, in which a checkpoint is either whole or absent."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from stepward.runtime.devices import distributed_state
from stepward.utils.files import flush, link, remove
from stepward.utils.resource_errors import full_disk_explained
from stepward.utils.written import remove_written

STATE = "trainer_state.json"

_PARTIAL = ".checkpoint.partial"


def checkpoint_at(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}"


def last_checkpoint(folder: Path) -> Path | None:
    steps = _steps(folder)
    return checkpoint_at(folder, steps[-1]) if steps else None


@contextmanager
def new_checkpoint(folder: Path, step: int) -> Iterator[Path]:
    """A folder for all processes to write in. It gets its name once they all have."""
    partial, is_main = folder / _PARTIAL, distributed_state().is_main_process
    if is_main:
        remove(partial)
        partial.mkdir(parents=True)
    distributed_state().wait_for_everyone()
    try:
        with full_disk_explained(folder):
            yield partial
            flush(partial)
    except Exception:
        if is_main:
            remove(partial)
        raise
    distributed_state().wait_for_everyone()
    if is_main:
        _remove_checkpoint(target := checkpoint_at(folder, step))
        if target.is_dir():  # it holds a user's files
            link(target, partial)
            remove(target)
        partial.rename(target)
    distributed_state().wait_for_everyone()


def prune(folder: Path, limit: int, kept: Collection[int | None]) -> None:
    """Remove the oldest checkpoints until `limit` are left, but for the last and those in `kept`."""
    steps = _steps(folder)
    for step in [step for step in steps[:-1] if step not in kept][: max(0, len(steps) - limit)]:
        _remove_checkpoint(checkpoint_at(folder, step))


def _remove_checkpoint(checkpoint: Path) -> None:
    if not checkpoint.is_symlink():
        (checkpoint / STATE).unlink(missing_ok=True)  # first, since without it the rest counts for nothing
    remove_written(checkpoint)


def _steps(folder: Path) -> list[int]:
    """In order. A checkpoint whose state cannot be read does not count."""
    steps = []
    for state in folder.glob(f"checkpoint-*/{STATE}"):
        try:
            step = json.loads(state.read_text(encoding="utf-8"))["global_step"]
        except ValueError:
            continue
        if state.parent == checkpoint_at(folder, step):
            steps.append(step)
    return sorted(steps)
