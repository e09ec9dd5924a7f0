"""The kinds of value that settings take."""

import math
from collections.abc import Iterator
from dataclasses import Field, dataclass, field, fields, is_dataclass
from typing import Annotated, Any, Literal

INCIDENTAL = {"incidental": True}  # a change of such a setting leaves a finished stage up to date


@dataclass(frozen=True)
class Range:
    """The values that a numeric setting may take."""

    words: str
    low: float
    high: float = math.inf

    def holds(self, value: float) -> bool:
        return math.isfinite(value) and self.low <= value <= self.high


def incidental(default: Any) -> Any:
    """The default of a setting that changes a stage's time or memory, and so does not put its result out of date."""
    return field(default=default, metadata=INCIDENTAL)


def new_default(default: Any, *, before: Any) -> Any:
    """The default of a setting that new runs get, where earlier releases behaved as `before` does.

    A stored run keeps its value, or `before` if it has none, unless a flag or a config file names the setting.
    """
    return field(default=default, metadata={"before": before})


def walk_settings(section: Any, prefix: str = "") -> Iterator[tuple[str, Field[Any], Any]]:
    """The dotted key, the declaration and the value of each section and setting of a config."""
    for entry in fields(section):
        key, value = prefix + entry.name, getattr(section, entry.name)
        yield key, entry, value
        if is_dataclass(value):
            yield from walk_settings(value, f"{key}.")


Count = Annotated[int, Range("1 or more", 1)]
Whole = Annotated[int, Range("from 0 to 4294967295", 0, 2**32 - 1)]
Positive = Annotated[float, Range("above 0", math.ulp(0))]
NonNegative = Annotated[float, Range("0 or more", 0)]
Probability = Annotated[float, Range("from 0 to 1", 0, 1)]
Share = Annotated[float, Range("between 0 and 1, both excluded", math.ulp(0), 1 - 1e-9)]
Schedule = Literal["constant", "constant_with_warmup", "linear", "cosine"]
Precision = Literal["auto", "float32", "bfloat16"]
Aggregate = Literal["mean", "min", "product", "last"]
