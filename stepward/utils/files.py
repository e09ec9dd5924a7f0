"""Writing files whole or not at all, and noticing when they change."""

import hashlib
import json
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stepward.utils.resource_errors import full_disk_explained
from stepward.utils.written import is_written

CARD = "README.md"
BASE_DIGEST = ".base_digest"  # of the SFT model that an adapter fits. It stays with a copy of the adapter.

_SAMPLED_ABOVE = 1 << 28
_BLOCK = 1 << 20
_digests: dict[tuple[tuple[int, ...], ...], str] = {}


def write_text(path: Path, text: str | Iterable[str]) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with full_disk_explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("w", encoding="utf-8") as stream:
                stream.writelines([text] if isinstance(text, str) else text)
            flush(partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file, or all in a folder, is on the disk, so that it outlasts the machine."""
    set_usual_mode(path)
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        # Another process may be renaming one of its own.
        with suppress(FileNotFoundError), file.open("rb" if os.name == "posix" else "rb+") as stream:
            os.fsync(stream.fileno())


def set_usual_mode(folder: Path) -> None:
    """Give saved weights the mode of any other new file. safetensors lets only their owner read them."""
    for file in folder.rglob("*.safetensors"):
        if is_written(folder, file) or folder.name.endswith(".partial"):
            os.umask(mask := os.umask(0o077))
            with suppress(OSError):  # some disks have no modes
                file.chmod(0o666 & ~mask)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_lines(path: Path, rows: Iterable[Any]) -> None:
    """Write dictionaries or records as JSON Lines."""
    write_text(path, (json.dumps(row, default=asdict) + "\n" for row in rows))


def remove(path: Path) -> None:
    """A file or a folder, if it is there. Of a symbolic link, only the link."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def link(source: str | Path, target: str | Path) -> None:
    """Copy a file or a folder by hard links, which take no room, or in earnest where the disk has none."""
    if Path(source).is_dir():
        shutil.copytree(source, target, symlinks=True, copy_function=link, dirs_exist_ok=True)
        return
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def digest(path: Path, deep: bool = False, sampled: bool = False, only_written: bool = False) -> str:
    """A fingerprint of a file's or a folder's contents, without a model card. `deep` reads subfolders too.

    `sampled` reads a file of over 256 MiB in 64 places only. It serves to compare with manifests of format 1.
    `only_written` leaves out what a user has put beside a model, such as a licence.
    """
    found = sorted(path.glob("**/[!.]*" if deep else "[!.]*")) if path.is_dir() else [path]
    files = [file for file in found if file.is_file() and (file.name != CARD or file == path)]
    files = [file for file in files if not only_written or is_written(path, file)]
    states = [file.stat() for file in files]
    strides = [s.st_size // 64 if sampled and s.st_size > _SAMPLED_ABOVE else _BLOCK for s in states]
    stamp = (tuple(strides), *((state.st_dev, state.st_ino, state.st_size, state.st_mtime_ns) for state in states))
    if stamp in _digests:
        return _digests[stamp]
    # A file that was written a moment ago could change again within the same tick of the disk's clock.
    is_settled = all(state.st_ino and state.st_mtime < time.time() - 2 for state in states)
    result = _hash(dict(zip(files, strides, strict=True)))
    if is_settled:
        _digests[stamp] = result
    return result


def has_digest(path: Path, recorded: str | None, sampled: bool = False) -> bool:
    """Whether a stage's output is as it was recorded. Earlier releases recorded all files in a model's folder."""
    return any(digest(path, sampled=sampled, only_written=only) == recorded for only in (True, False))


def _hash(strides: Mapping[Path, int]) -> str:
    total = hashlib.sha256()
    for file, stride in strides.items():
        with file.open("rb") as stream:
            for offset in range(0, file.stat().st_size, stride):
                stream.seek(offset)
                total.update(stream.read(_BLOCK))
    return total.hexdigest()[:16]
