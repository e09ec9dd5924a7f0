"""What PPO did."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.terminal import accuracy_cells, percent, table


def show(results: Mapping[str, Any]) -> Iterator[str | Table]:
    if ppo := results.get("ppo"):
        rows = [
            [name, *accuracy_cells(ppo[name]), percent(ppo[name]["greedy"]["accuracy"]), str(ppo[name]["count"])]
            for name in ("before", "after", "last")
        ]
        title = f"PPO, {ppo['episodes']} episodes: checked accuracy"
        yield table(title, ["", "sampled", "95% interval", "greedy", "problems"], rows)
