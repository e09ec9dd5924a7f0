"""What `label` found."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.terminal import figures


def show(results: Mapping[str, Any]) -> Iterator[str | Table]:
    if "label" in results:
        yield figures("label", results["label"])
