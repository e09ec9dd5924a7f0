"""Results on standard output. Text from users and models stays text: no markup, no escape codes."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TextIO

from rich import box
from rich.console import Console
from rich.table import Table

_streams: list[TextIO] = []


@contextmanager
def results_to(stream: TextIO) -> Iterator[None]:
    _streams.append(stream)
    try:
        yield
    finally:
        _streams.pop()


def results_stream() -> TextIO:
    """Standard output, also while a command sends `print` to standard error."""
    return _streams[-1] if _streams else sys.stdout


def print_result(text: object) -> None:
    print(text, file=results_stream(), flush=True)


def print_rows(rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        print_result(json.dumps(row))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """rich would exit, in the middle of a run whose first results went to `head`."""


def console() -> Console:
    return _Console(file=results_stream(), markup=False, highlight=False, emoji=False)


def figures(title: str, values: Mapping[str, Any]) -> str:
    return printable(f"{title}: " + ", ".join(f"{name} {figure(value)}" for name, value in values.items()))


def table(title: str, columns: list[str], rows: list[list[str]]) -> Table:
    grid = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    for number, column in enumerate(grid.columns):
        column.justify, column.overflow = "right" if number else "left", "fold"
    for row in rows:
        grid.add_row(*map(printable, row))
    return grid


def accuracy_cells(result: Mapping[str, Any]) -> list[str]:
    return [percent(result["accuracy"]), f"{percent(result['low'])} to {percent(result['high'])}"]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def figure(value: Any) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
