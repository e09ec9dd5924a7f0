"""Finds a file's format and hands it to the reader of that format."""

import sys
from collections.abc import Iterator
from pathlib import Path

from stepward.errors import InputError
from stepward.readers.encoding import decode
from stepward.readers.json_text import read_json
from stepward.readers.row import Row


def read_rows(path: str | Path) -> Iterator[Row]:
    """The rows of a file, in order; "-" is standard input."""
    try:
        data = sys.stdin.buffer.read() if path == "-" else Path(path).expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    return read_json(decode(data, str(path)), str(path))
