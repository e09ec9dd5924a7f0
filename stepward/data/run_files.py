"""Reading the JSON Lines that a run wrote. The limits on users' files do not hold for them."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from stepward.data.readers import Row, read_rows
from stepward.data.readers.row import make_row
from stepward.errors import InputError
from stepward.records import Solution
from stepward.utils import limits

Record = TypeVar("Record", bound=Solution)


def read_records(path: Path, kind: type[Record]) -> list[Record]:
    """A line at a time. A file that an editor has saved in another form is read as a user's file is."""
    try:
        return _records(_lines(path), kind)
    except (InputError, OSError):
        if path.is_file() and path.stat().st_size > limits.MAX_FILE_BYTES:
            raise
    return _records(read_rows(path), kind)


def _lines(path: Path) -> Iterator[Row]:
    with path.open("rb") as stream:
        for number, line in enumerate(stream, 1):
            if not line.isspace():
                where = f"{path}, line {number}"
                try:
                    fields = {**json.loads(line)}
                except (TypeError, ValueError, RecursionError) as error:
                    raise InputError(f"{where} is no JSON object ({error}). Mend the row or remove it.") from error
                yield make_row(fields, where) if len(line) <= limits.MAX_ROW_CHARACTERS else Row(fields, where)


def _records(rows: Iterable[Row], kind: type[Record]) -> list[Record]:
    records = []
    texts: dict[str, str] = {}  # the rows of a problem repeat its question and many steps, which are held once

    def shared(value: object) -> object:
        if isinstance(value, list):
            return list(map(shared, value))
        return texts.setdefault(value, value) if isinstance(value, str) else value

    for row in rows:
        try:
            known = {key: shared(value) for key, value in row.fields.items() if key in kind.__dataclass_fields__}
            records.append(kind.from_json(known))
        except (TypeError, ValueError) as error:
            raise InputError(f"{row.where}: {error} Mend the row or remove it.") from error
    return records
