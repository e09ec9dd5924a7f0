"""The combinations that a sweep file's `exclude` leaves out."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from stepward.errors import InputError

Settings = Mapping[str, Any]


def not_excluded(where: str, combinations: Sequence[Settings], exclusions: Sequence[Settings]) -> list[bool]:
    """For each combination, whether it stays. One goes if it has all the values of any one exclusion."""
    kept = [True] * len(combinations)
    for exclusion in exclusions:
        found = [matches(combination, exclusion) for combination in combinations]
        if not any(found):
            raise InputError(
                f"{where}: no combination has {json.dumps(exclusion, default=str)}, which `exclude` names. "
                "Use the keys and values that stand in grid, cells or settings."
            )
        kept = [stays and not match for stays, match in zip(kept, found, strict=True)]
    if not any(kept):
        raise InputError(f"{where} excludes every combination. Name more values in each entry of `exclude`.")
    return kept


def matches(combination: Settings, values: Settings) -> bool:
    return all(key in combination and _plain(combination[key]) == _plain(value) for key, value in values.items())


def _plain(value: Any) -> Any:
    """YAML reads 1e-5 as text, and 0.00001 as a number."""
    try:
        return float(value)
    except (TypeError, ValueError):
        return value
