"""Reads files of step labels. Each row's format is recognised by its fields."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from stepward.data.readers import columns
from stepward.data.readers.cells import as_text
from stepward.data.readers.labels import formats, prm800k
from stepward.data.readers.labels.layouts import solution_rows
from stepward.data.readers.row import Row
from stepward.data.readers.sources import read_source
from stepward.errors import InputError
from stepward.records import LabelledSolution
from stepward.utils.limits import require_steps_fit

_FORMATS = {
    prm800k.is_prm800k: prm800k.read_prm800k,
    formats.is_stepwise: formats.read_stepwise,
    formats.is_processbench: formats.read_processbench,
    formats.is_math_shepherd: formats.read_math_shepherd,
    formats.is_rated_chat: formats.read_rated_chat,
}


def read_labels(source: str, *, split: str = "train", alternatives: bool = False) -> list[LabelledSolution]:
    """The labelled solutions in a file, a folder or a Hub data set, in order.

    With `alternatives`, each PRM800K row is followed by its other rated steps, each after the steps before it.
    """
    if solutions := list(labels_in(read_source(str(source), split), alternatives)):
        return solutions
    raise InputError(f"{source} holds no labels. Add rows with a question, steps and labels.")


def labels_in(rows: Iterable[Row], alternatives: bool = False) -> Iterator[LabelledSolution]:
    first_rows: dict[str, str] = {}  # a problem with no id is named after the row where it first stands
    for position, row in enumerate(solution_rows(rows), 1):
        if (read := _reader(row)) is None:
            raise InputError(
                f"{row.where} is in no known label format; its fields are {', '.join(list(row.fields)[:30])}. "
                "Give it question, steps and labels, or use the fields of PRM800K, Math-Shepherd, ProcessBench "
                "or TRL's stepwise format."
            )
        solution = read(row)
        require_steps_fit(row.where, len(solution.steps))
        problem_id = as_text(row.get("problem_id", *columns.ID))
        problem_id = problem_id or first_rows.setdefault(solution.question, str(position))
        yield (solution := replace(solution, problem_id=problem_id))
        if alternatives and read is prm800k.read_prm800k:
            yield from prm800k.alternatives(row, solution)


def has_labels(row: Row) -> bool:
    return _reader(solution_rows([row])[0]) is not None


def _reader(row: Row) -> Callable[[Row], LabelledSolution] | None:
    return next((read for fits, read in _FORMATS.items() if fits(row)), None)
