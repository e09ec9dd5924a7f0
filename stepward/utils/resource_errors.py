"""A full disk, a limit on the size of files and a full memory, in the many ways that libraries report them."""

import errno
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stepward.errors import InputError, MachineError

_NO_ROOM = tuple(map(os.strerror, (errno.ENOSPC, errno.EDQUOT)))
_TOO_LARGE = (os.strerror(errno.EFBIG), "iostream error")  # the second is from `torch.save`
_NO_MEMORY = ("out of memory", "can't allocate memory", "Cannot allocate memory", "ALLOC_FAILED")
_LEAST_ROOM = 1 << 16


def is_full_disk(error: BaseException) -> bool:
    return _says(_cause(error), _NO_ROOM)


@contextmanager
def full_disk_explained(place: Path | None = None) -> Iterator[None]:
    """`place` is the file or the folder that is written. Without it, the error's own file is named."""
    try:
        yield
    except MachineError:
        raise
    except Exception as error:
        # `torch.save` says only that its stream has failed.
        is_crammed = place is not None and place.is_dir() and shutil.disk_usage(place).free < _LEAST_ROOM
        named = place or getattr(error, "filename", None) or getattr(error.__context__, "filename", None)
        if _says(_cause(error), _TOO_LARGE) and not is_crammed:
            raise MachineError(
                f"A file{f' of {named}' if named else ''} is larger than `ulimit -f` or the disk allows. All that was "
                "saved before is whole: raise the limit, and repeat the command."
            ) from error
        if is_full_disk(error) or (is_crammed and not isinstance(error, InputError)):
            raise MachineError(
                f"The disk{f' of {named}' if named else ''} is full. All that was saved before is whole: make room, "
                "or move the folder, and the same command goes on from there."
            ) from error
        raise


@contextmanager
def full_memory_explained(stage: str, advice: Callable[[], str]) -> Iterator[None]:
    try:
        yield
    except (MemoryError, OSError, RuntimeError) as error:
        if isinstance(error, MemoryError) or _says(error, _NO_MEMORY):
            raise MachineError(f"The {stage} stage ran out of memory. {advice()}") from error
        raise


def _cause(error: BaseException) -> BaseException | None:
    """An `InputError` may quote a user's text, so only what caused it counts."""
    return error.__context__ if isinstance(error, InputError) else error


def _says(error: BaseException | None, phrases: tuple[str, ...]) -> bool:
    return error is not None and (any(words in str(error) for words in phrases) or _says(error.__context__, phrases))
