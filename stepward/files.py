"""Writing files whole or not at all, and noticing when they change."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

_READ_WHOLE = 1 << 28
_BLOCK = 1 << 20


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def write_lines(path: Path, rows: Iterable[Any]) -> None:
    """Write dictionaries or records as JSON Lines."""
    write_text(path, "".join(json.dumps(row, default=asdict) + "\n" for row in rows))


def digest(path: Path) -> str:
    """A fingerprint of a file's or a folder's contents. Very large files are read in 64 places only."""
    total = hashlib.sha256()
    for file in sorted(path.glob("[!.]*")) if path.is_dir() else [path]:
        if file.is_file():
            size = file.stat().st_size
            with file.open("rb") as stream:
                for offset in range(0, size, _BLOCK if size <= _READ_WHOLE else size // 64):
                    stream.seek(offset)
                    total.update(stream.read(_BLOCK))
    return total.hexdigest()[:16]
