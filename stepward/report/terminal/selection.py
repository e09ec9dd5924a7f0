"""What `select` found."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.table import Table

from stepward.utils.terminal import percent, table

Row = Mapping[str, Any]

_TITLES = {"selection": "Test-time strategies", "selection_ppo": "Test-time strategies, after PPO"}
_SMALLER_BUDGETS = 3  # as many as fit in 80 columns


def show(results: Row, folder: Path) -> Iterator[str | Table]:
    for key, title in _TITLES.items():
        if key in results:
            yield _table(title, results[key], results.get(f"{key}_differences", []))
            yield from _notes(results, key)
            if (timings := folder / f"{key}_seconds.jsonl").is_file():
                yield _costs(results[key], list(map(json.loads, timings.read_bytes().splitlines())))


def curve_name(row: Row) -> str:
    """A row's strategy, with the settings that it is there to compare, if any: "prm (min)"."""
    variant = ", ".join(filter(None, [row.get("weighted_by"), row.get("aggregate")]))
    return f"{row['strategy']} ({variant})" if variant else str(row["strategy"])


def curves(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows of each strategy, by rising n."""
    names = dict.fromkeys(map(curve_name, rows))
    return {name: sorted((row for row in rows if curve_name(row) == name), key=lambda row: row["n"]) for name in names}


def _table(title: str, rows: Sequence[Row], differences: Sequence[Row]) -> Table:
    """A line a strategy: its accuracy at the smaller budgets, and all its figures at its largest."""
    smaller = sorted({row["n"] for curve in curves(rows).values() for row in curve[:-1]})[-_SMALLER_BUDGETS:]
    leads = {(curve_name(row), row["n"]): row for row in differences if row["against"] == "majority"}
    lines = []
    for name, (*earlier, last) in curves(rows).items():
        at = {row["n"]: f"{row['accuracy']:.0%}" for row in earlier}
        interval = f"{100 * last['low']:.1f}-{100 * last['high']:.1f}"
        figures = [str(last["n"]), percent(last["accuracy"]), interval, f"{last['tokens']:.0f}"]
        lines.append([name, *(at.get(n, "") for n in smaller), *figures, _lead(leads.get((name, last["n"])))])
    at_largest = ["max\nn", "at\nmax n", "95%\ninterval", "tokens", "over majority"]
    grid = table(title, ["strategy", *(f"at\nn={n}" for n in smaller), *at_largest], lines)
    grid.padding, grid.pad_edge = (0, 1, 0, 0), False
    for column in grid.columns[1:]:
        column.no_wrap = True
    return grid


def _costs(rows: Sequence[Row], timings: Sequence[Row]) -> Table:
    """Of each strategy at its largest budget."""
    seconds = {name: f"{curve[-1]['seconds']:.3g}" for name, curve in curves(timings).items()}
    lines = [
        [name, *(f"{curve[-1].get(key, 0):.0f}" for key in ("n", "tokens", "reward_tokens")), seconds.get(name, "-")]
        for name, curve in curves(rows).items()
    ]
    return table("Cost per problem", ["strategy", "n", "tokens\ngenerated", "read by\nreward models", "seconds"], lines)


def _lead(row: Row | None) -> str:
    if row is None:
        return "-"
    return f"{100 * row['difference']:+.1f} ({100 * row['low']:.1f}, {100 * row['high']:.1f})"


def _notes(results: Row, key: str) -> Iterator[str]:
    split, count = results.get(f"{key}_split", "test"), results[key][0]["count"]
    yield f"Problems: {count} ({split}). Tokens: all that were generated for a problem."
    if any(row["against"] == "majority" for row in results.get(f"{key}_differences", [])):
        yield "Over majority: points, with a paired 95% interval, against a vote that costs at least as much."
    if fits := results.get(f"{key}_trust"):
        yield (
            f"Calibrated on {fits[-1]['count']} validation problems: at n = {fits[-1]['n']} a vote weighs its PRM odds "
            f"to the power {fits[-1]['trust']:g}."
        )
    if f"{key}_choice" in results:
        yield _choice(results[f"{key}_choice"])
    if trained := results.get(f"{key}_trained_on"):
        yield f"Trained on: {trained} of these problems, so this is no held-out accuracy."
    if judged := results.get(f"{key}_judged_by_teacher"):
        yield f"Judged by the teacher, for want of a gold answer: {judged} of these problems."
    if left_out := results.get(f"{key}_left_out"):
        yield f"Left out, with neither a gold answer nor the teacher's verdicts: {left_out} more."


def _choice(choice: Row | None) -> str:
    if choice is None:
        return "Chosen on validation: nothing, since each candidate costs more than the largest vote."
    test, lead = choice["test"], choice["test"]["over_majority"]
    over = f"{_lead(lead)} over a vote of {lead['against_n']}" if lead else "at more tokens than the largest vote"
    return (
        f"Chosen on {choice['validation']['count']} validation problems: {curve_name(choice)} at n = {choice['n']}. "
        f"On the test problems: {percent(test['accuracy'])}, {over}."
    )
