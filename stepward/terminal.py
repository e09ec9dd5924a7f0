"""Results on standard output. Text from users and models stays text: no markup, no escape codes."""

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def print_rows(rows: Iterable[Mapping[str, Any]]) -> None:
    for row in rows:
        print(json.dumps(row))


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)


def print_results(results: Mapping[str, Any], folder: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for stage in ("warmup", "generate", "label", "train_prm", "train_orm"):
        if stage in results:
            figures = ", ".join(f"{name} {_figure(value)}" for name, value in results[stage].items())
            console.print(f"{stage.replace('_', '-')}: {figures}", soft_wrap=True)
    for table in _tables(results):
        console.print()
        console.print(table)
    console.print(printable(f"\nThe run is in {folder}; summary.json has all figures."), soft_wrap=True)


def _tables(results: Mapping[str, Any]) -> Iterator[Table]:
    if "prm" in results:
        columns = ["accuracy", "precision", "recall", "f1", "roc_auc", "positive_rate", "count"]
        rows = [[kind.upper(), *(_figure(results[kind][c]) for c in columns)] for kind in ("prm", "orm")]
        yield _table("Reward models on held-out problems", ["", *columns], rows)
    if "selection" in results:
        rows = [[r["strategy"], str(r["n"]), *_accuracy(r), f"{r['tokens']:.0f}"] for r in results["selection"]]
        yield _table("Picking an answer", ["strategy", "n", "accuracy", "95% interval", "tokens"], rows)
    if ppo := results.get("ppo"):
        rows = [
            [name, *_accuracy(ppo[name]), _percent(ppo[name]["greedy"]["accuracy"]), str(ppo[name]["count"])]
            for name in ("before", "after", "last")
        ]
        title = f"PPO, {ppo['episodes']} episodes: checked accuracy"
        yield _table(title, ["", "sampled", "95% interval", "greedy", "problems"], rows)


def _table(title: str, columns: list[str], rows: list[list[str]]) -> Table:
    table = Table(*columns, title=title, title_justify="left", box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*row)
    return table


def _accuracy(result: Mapping[str, Any]) -> list[str]:
    return [_percent(result["accuracy"]), f"{_percent(result['low'])} to {_percent(result['high'])}"]


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _figure(value: Any) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
