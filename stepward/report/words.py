"""Figures and names as reports write them. A figure that is missing is a dash."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, TypeGuard

from stepward.config.selection import STRATEGIES


def is_number(value: Any) -> TypeGuard[float]:
    return isinstance(value, int | float) and math.isfinite(value)


def number(value: Any, form: str = ".3f") -> str:
    return format(value, form).replace("-", "−") if is_number(value) else "–"


def count(value: Any) -> str:
    return number(value, ",.0f")


def percent(share: Any) -> str:
    return number(share, ".1%")


def points(difference: Any) -> str:
    return number(100 * difference if is_number(difference) else None, "+z.1f")


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def counted(amount: Any, noun: str) -> str:
    return f"{count(amount)} {noun}{'' if amount == 1 else 's'}"


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def spaced(name: Any) -> str:
    return str(name).replace("_", " ")


def sentence(text: str) -> str:
    """With a capital first letter. `str.capitalize` would lower PRM."""
    return text[:1].upper() + text[1:]


def strategy(name: str) -> str:
    return STRATEGIES[name].title if name in STRATEGIES else name


def direction(interval: Mapping[str, Any] | None) -> int:
    """1 or -1 for a difference whose whole interval lies on that side of 0, else 0."""
    low, high = (interval or {}).get("low"), (interval or {}).get("high")
    return (low > 0) - (high < 0) if is_number(low) and is_number(high) else 0


def compare_intervals(one: Mapping[str, Any], other: Mapping[str, Any]) -> int:
    """1 if the first interval lies wholly above the other, -1 if below, else 0: for want of a paired one."""
    if not all(is_number(row.get(end)) for row in (one, other) for end in ("low", "high")):
        return 0
    return direction({"low": one["low"] - other["high"], "high": one["high"] - other["low"]})


def with_interval(paired: Mapping[str, Any]) -> str:
    interval = f"a 95% interval of {points(paired.get('low'))} to {points(paired.get('high'))}"
    return (
        f"{points(paired.get('difference'))} points, with {interval}{'' if direction(paired) else ', which includes 0'}"
    )
