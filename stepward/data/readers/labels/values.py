"""The values in a label file, which a table holds as text."""

import reprlib
from contextlib import suppress
from typing import Any

from stepward.data.readers.answers import is_missing
from stepward.data.readers.cells import as_text, as_verdict
from stepward.data.readers.row import Row
from stepward.errors import InputError


def wrong(row: Row, name: str, value: Any, fix: str) -> InputError:
    found = "missing" if value in (None, "") else reprlib.repr(value)
    return InputError(f"{row.where}: {name} is {found}. {fix}")


def question_in(row: Row, value: Any) -> str:
    if isinstance(value, dict | list) or (question := as_text(value)) is None:
        raise wrong(row, "the question", value, "Give it as plain text.")
    return question.replace("\u00a0", " ")


def steps_in(row: Row, name: str) -> tuple[str, ...]:
    """The steps as they are given: one may hold line breaks, so they are never split again."""
    steps = row.parsed(name)
    if not isinstance(steps, list) or any(step is None or isinstance(step, dict | list) for step in steps):
        raise wrong(row, name, steps, 'Give a list of texts, a step each, such as ["2+3=5", "Answer: 5"].')
    return tuple(map(str, steps))


def as_label(row: Row, name: str, value: Any) -> float | None:
    if (text := as_text(value)) is None or text.lower() in ("null", "none") or (text != "-" and is_missing(row, text)):
        return None
    if (verdict := as_verdict(text)) is not None and text != "-1" and not isinstance(value, list):
        return float(verdict)
    with suppress(ValueError):
        if not isinstance(value, list) and 0 <= float(text) <= 1:
            return float(text)
    raise wrong(row, name, value, "Use true, false, a number from 0 (wrong) to 1 (right), or null for unknown.")


def flag_in(row: Row, name: str) -> bool | None:
    value = row.get(name)
    with suppress(InputError):
        if (label := as_label(row, name, value)) in (None, 0, 1):
            return None if label is None else bool(label)
    raise wrong(row, name, value, "Use true, false or null.")
