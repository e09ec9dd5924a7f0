"""Telling whether a file that was once written whole has been cut short, without reading all of it."""

import json
import mmap
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open

from stepward.errors import InputError

# A cut always shows in these formats. In JSON Lines it shows unless it falls between two lines.
SELF_CHECKING = (".safetensors", ".json", ".pt", ".pth")


def is_damaged(path: Path) -> bool:
    try:
        match path.suffix:
            case ".safetensors":
                safe_open(path, "numpy")  # reads the header, and compares it with the size
            case suffix if suffix in (".pt", ".pth") or path.match("pytorch_model*.bin"):
                return not zipfile.is_zipfile(path)
            case ".json":
                json.loads(path.read_bytes())
            case ".jsonl" if (last := _unended_line(path)).startswith(b"{"):
                json.loads(last)
    except (SafetensorError, ValueError):
        return True
    return False


def first_damaged(folder: Path, pattern: str = "[!.]*") -> Path | None:
    return next((path for path in sorted(folder.glob(pattern)) if path.is_file() and is_damaged(path)), None)


@contextmanager
def damaged_model_explained(name: str) -> Iterator[None]:
    """Name the file if a model folder does not load because of one. Libraries raise many errors, and name none."""
    try:
        yield
    except Exception as error:
        if path := first_damaged(Path(name)):
            raise InputError(
                f"{path} is cut short or damaged. Restore it or download it again; a run makes its own models "
                "again with `stepward run --overwrite`."
            ) from error
        raise


def _unended_line(path: Path) -> bytes:
    if not path.stat().st_size:
        return b""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data[data.rfind(b"\n") + 1 :]
