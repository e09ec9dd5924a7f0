"""The row that every file format is read into."""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

from stepward.data.readers.cells import as_text
from stepward.data.readers.columns import normalize_name
from stepward.data.readers.literals import parse_literal
from stepward.errors import InputError
from stepward.utils.limits import MAX_NESTING, MAX_ROW_CHARACTERS, row_too_deep, row_too_large

_LONE_SURROGATE = re.compile("[\ud800-\udfff]")  # JSON can spell one, but UTF-8 cannot
_ABSENT = object()


@dataclass(frozen=True)
class Row:
    fields: dict[str, Any]  # keys as in the file; values that JSON can hold
    where: str  # such as "data.jsonl, line 7", to begin an error message
    from_table: bool = field(default=False, compare=False)  # CSV or Excel, which have no null, lists or objects
    faults: dict[str, str] = field(default_factory=dict, compare=False)  # why a column's value must not be used

    def get(self, *names: str) -> Any:
        """The value in the first of these columns that is present; else None.

        Letter case does not matter, and a name such as `reward_model.ground_truth` reaches into an object or a list.
        """
        for name in _candidates(self._names, names):
            if (found := self._find(name)) is not _ABSENT:
                return found
        return None

    def has(self, name: str) -> bool:
        """Whether there is such a column, even if it is empty."""
        return bool(self.present((name,)))

    def present(self, names: tuple[str, ...]) -> list[str]:
        """Those of the names that the row has."""
        candidates = _candidates(self._names, names)
        return [
            name for name in candidates if "." not in name or name in self.fields or self._find(name) is not _ABSENT
        ]

    def first_filled(self, names: tuple[str, ...]) -> str | None:
        return next((name for name in self.present(names) if as_text(self.get(name))), None)

    def parsed(self, name: str) -> Any:
        """A column's value, with a list or an object that is written as text read as one."""
        value = self.get(name)
        return value if (parsed := parse_literal(value)) is value else make_row({"": parsed}, self.where).fields[""]

    @cached_property
    def _names(self) -> tuple[str, ...]:
        return tuple(self.fields)

    def _find(self, name: str) -> Any:
        if keys := [name] if name in self.fields else _spellings(self._names, name):
            if any(self.fields[key] != self.fields[keys[0]] for key in keys[1:]):
                raise InputError(f"{self.where}: the columns {keys} could each be {name!r}. Keep only one.")
            if keys[0] in self.faults:
                raise InputError(f"{self.where}: the column {keys[0]!r} holds {self.faults[keys[0]]}")
            return self.fields[keys[0]]
        outer, dot, inner = name.rpartition(".")
        match self.parsed(outer) if dot else None:
            case dict(parts):
                return Row(parts, self.where)._find(inner)
            case list(items):
                return Row({str(index): item for index, item in enumerate(items)}, self.where)._find(inner)
        return _ABSENT


# A file's rows mostly have the same keys, and each is asked for a hundred names.
@lru_cache(maxsize=4096)
def _spellings(keys: tuple[str, ...], name: str) -> list[str]:
    return [key for key in keys if normalize_name(key) == normalize_name(name)]


@lru_cache(maxsize=4096)
def _candidates(keys: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    """The names that are among the keys, or that may reach into one."""
    outer = {name: name.rpartition(".")[0] for name in names}
    return [name for name in names if _spellings(keys, name) or (outer[name] and _candidates(keys, (outer[name],)))]


def column_names(rows: Iterable[Row]) -> str:
    """For a message. The parts of an object are named as they can be asked for."""
    names = dict.fromkeys(
        name
        for row in rows
        for key, value in row.fields.items()
        for name in ([f"{key}.{part}" for part in value] if isinstance(value, dict) else [key])
    )
    return ", ".join(repr(name[:40]) for name in list(names)[:30]) or "none"


def make_row(fields: Mapping[str, Any], where: str) -> Row:
    """A row within the limits, its values turned into ones that strict JSON can hold."""
    size = 0

    def to_json(value: Any, depth: int) -> Any:
        nonlocal size
        size += len(value) if isinstance(value, str) else 1
        if size > MAX_ROW_CHARACTERS:
            raise row_too_large(where)
        match value:
            case str():
                return value if value.isascii() else _LONE_SURROGATE.sub("\ufffd", value)
            case None | int():
                return value
            case float():
                return value if math.isfinite(value) else None
            case Mapping() | list() | tuple() if depth > MAX_NESTING:
                raise row_too_deep(where)
            case Mapping():
                return {to_json(str(key), depth): to_json(item, depth + 1) for key, item in value.items()}
            case list() | tuple():
                return [to_json(item, depth + 1) for item in value]
            case Decimal():
                return int(value) if value == int(value) else float(value)
            case bytes():
                return to_json(value.decode(errors="replace"), depth)
        return str(value)

    return Row(to_json(fields, 1), where)
