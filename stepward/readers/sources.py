"""Tells a path from the name of a Hub data set."""

from collections.abc import Iterator

from stepward.readers.files import read_rows
from stepward.readers.row import Row


def read_source(source: str, split: str) -> Iterator[Row]:
    return read_rows(source)


def has_split(source: str, split: str) -> bool:
    return False
