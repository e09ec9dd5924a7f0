"""What `select` found."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.terminal import accuracy_cells, table


def show(results: Mapping[str, Any]) -> Iterator[str | Table]:
    if "selection" in results:
        rows = [[r["strategy"], str(r["n"]), *accuracy_cells(r), f"{r['tokens']:.0f}"] for r in results["selection"]]
        yield table("Picking an answer", ["strategy", "n", "accuracy", "95% interval", "tokens"], rows)
