"""Rewrites other layouts of step labels as rows of `steps` and `labels`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from stepward.data.readers import columns
from stepward.data.readers.cells import as_text
from stepward.data.readers.row import Row


def solution_rows(rows: Iterable[Row]) -> list[Row]:
    """A row for each solution. In a file that has no label 0, a wrong step may be marked -1."""
    flat = [_with_label_list(solution) for row in rows for solution in _solutions(row)]
    labels = [found if isinstance(found := row.parsed("labels"), list) else [] for row in flat]
    if {as_text(label) for row_labels in labels for label in row_labels} & {"0", "false", "-1"} != {"-1"}:
        return flat
    unsigned = ([0 if as_text(label) == "-1" else label for label in row_labels] for row_labels in labels)
    return [_with(row, labels=new) if new else row for row, new in zip(flat, unsigned, strict=True)]


def _solutions(row: Row) -> Iterator[Row]:
    """The labelled solutions that a row lists under any name, each with the row's problem. Else the row itself."""
    problem = {name: row.get(name) for name in row.present(columns.PROBLEM)}
    for name in row.fields if problem else ():
        items = row.parsed(name) if name not in row.faults else None
        if isinstance(items, list) and items and all(isinstance(item, dict) and "steps" in item for item in items):
            problem["problem_id"] = row.get(*columns.ID)
            yield from (Row(item | problem, f"{row.where}, solution {at}") for at, item in enumerate(items, 1))
            return
    yield row


def _with_label_list(row: Row) -> Row:
    """Each step may be an object with its text and its label, and the list of labels may have another name."""
    if isinstance(steps := row.parsed("steps"), list) and steps and all(isinstance(step, dict) for step in steps):
        parts = [Row(step, row.where) for step in steps]
        if any(part.present(columns.STEP_LABEL) for part in parts):
            texts = [part.get("text", "step", "content") for part in parts]
            return _with(row, steps=texts, labels=[part.get(*columns.STEP_LABEL) for part in parts])
    return _with(row, labels=row.parsed("step_labels")) if row.has("step_labels") and not row.has("labels") else row


def _with(row: Row, **fields: object) -> Row:
    return replace(row, fields=row.fields | fields)
