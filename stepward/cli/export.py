"""The `export` command."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from stepward.errors import InputError
from stepward.pipeline.policy import final_policy, lack_of_gain
from stepward.runtime.signals import stop_on_signals
from stepward.utils.files import CARD, flush, remove
from stepward.utils.resource_errors import full_disk_explained
from stepward.utils.terminal import print_result, printable

logger = logging.getLogger(__name__)


def export(run: str, folder: str, dtype: str) -> None:
    source, target = Path(run).expanduser(), Path(folder).expanduser()
    final_policy(source)
    try:
        with stop_on_signals(), full_disk_explained(target), _claimed(target) as partial:
            from stepward.pipeline.export import write_export  # it imports torch

            write_export(source, partial, dtype)
            flush(partial)
            for file in sorted(partial.iterdir(), key=lambda file: file.name == "config.json"):  # nothing loads without
                file.rename(target / file.name)
    except Timeout as error:
        raise InputError(f"Another export is writing to {target}. Name another folder.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {target}: {error.strerror}. Name another folder.") from error
    print_result(printable(f"The model is in {target}, and its {CARD} has the prompt."))
    if warning := lack_of_gain(source):
        logger.warning("export: %s", warning)


@contextmanager
def _claimed(target: Path) -> Iterator[Path]:
    """A hidden folder within the target, which is empty and stays so for as long as the block lasts."""
    not_empty = InputError(f"{target} is not an empty folder. Name a new one, or delete it first.")
    if target.is_file():
        raise not_empty
    is_new, partial, lock = not target.exists(), target / ".export.partial", target / ".export.lock"
    target.mkdir(parents=True, exist_ok=True)
    with FileLock(lock, timeout=0):
        try:
            if any(target.glob("[!.]*")):
                raise not_empty
            remove(partial)
            partial.mkdir()
            yield partial
        finally:
            remove(partial)
            with suppress(OSError):
                lock.unlink()
                if is_new:
                    target.rmdir()  # after a failure
