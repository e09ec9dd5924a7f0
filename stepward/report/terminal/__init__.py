"""The results of the stages, as the terminal shows them."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from rich.table import Table

from stepward.report.terminal import labels, ppo, reward_models, selection, verdict
from stepward.utils.terminal import console, figures, printable

_WIDTH_IN_A_FILE = 240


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
            screen.print(part, crop=False)
