"""The results of the stages, as the terminal shows them."""

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from stepward.report.terminal import labels, ppo, reward_models, selection, verdict
from stepward.utils.terminal import console, figures, printable

_WIDTH_IN_A_FILE = 240
_NARROWEST, _LONGEST_NAME = 6, 44  # characters


def print_results(results: Mapping[str, Any], folder: Path) -> None:
    parts = [
        *(figures(stage, results[stage]) for stage in ("warmup", "generate") if stage in results),
        *labels.show(results),
        *reward_models.show(results),
        *selection.show(results, folder),
        *verdict.show(results),
        *ppo.show(results),
    ]
    print_parts(parts)


def print_parts(parts: Iterable[str | Table]) -> None:
    screen = console()
    if not screen.is_terminal and "COLUMNS" not in os.environ:
        screen.width = _WIDTH_IN_A_FILE
    for part in parts:
        if isinstance(part, str):
            screen.print(printable(part), soft_wrap=True)
        else:
            screen.print()
            screen.print(_with_whole_names(part, screen), crop=False)


def _with_whole_names(grid: Table, screen: Console) -> Table:
    """A table that is too wide breaks no word of its first column, and overflows before a column vanishes."""
    if screen.measure(grid, options=screen.options.update_width(sys.maxsize)).maximum > screen.width:
        names, *others = grid.columns
        words = [word for name in (names.header, *names.cells) for word in str(name).split()]
        names.width = min(max(map(len, words), default=0), _LONGEST_NAME)
        for column in others:
            column.min_width = None if column.no_wrap else _NARROWEST
    return grid
