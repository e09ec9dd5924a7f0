"""The `grade` and `inspect` commands, which read a file and print JSON Lines."""

from dataclasses import asdict

from stepward.answers import extract_answer, same_answer
from stepward.errors import InputError
from stepward.readers import Row, as_text, read_rows
from stepward.readers.labels import has_labels, labels_in
from stepward.readers.problems import problems_in
from stepward.readers.sources import read_source
from stepward.steps import reply
from stepward.terminal import print_rows


def grade(file: str) -> None:
    graded = []
    for row in rows_of(file):
        require_columns(row, "gold", "response")
        gold, answer = as_text(row.get("gold")), extract_answer(reply(as_text(row.get("response")) or ""))
        verdict = None if gold is None else same_answer(answer, gold)
        graded.append(row.fields | {"answer": answer, "is_correct": verdict})
    print_rows(graded)


def inspect(file: str) -> None:
    rows = list(read_source(file, "train"))
    records = list(labels_in(rows)) if any(map(has_labels, rows)) else problems_in(rows, file)
    print_rows(map(asdict, records))


def rows_of(file: str) -> list[Row]:
    if rows := list(read_rows(file)):
        return rows
    raise InputError(f"{file} has no rows. Give a file with at least one.")


def require_columns(row: Row, *names: str) -> None:
    for name in names:
        if not row.has(name):
            raise InputError(f"{row.where} has no {name}, only {', '.join(row.fields)}. Add that field.")
