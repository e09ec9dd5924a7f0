"""The verdict on PPO's reward."""

from collections.abc import Iterator, Mapping
from typing import Any


def show(results: Mapping[str, Any]) -> Iterator[str]:
    if verdict := results.get("verdict"):
        yield " ".join(filter(None, ("Verdict:", verdict["claim"], verdict["evidence"], verdict["remedy"])))
        yield from (f"Warning: {warning}" for warning in verdict["warnings"])
