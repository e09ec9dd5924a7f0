"""A sweep's tables, which the terminal, the page, sweep.md and sweep.tex all show."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from stepward.report.sweep.rows import (
    RATIOS,
    Row,
    alarm_counts,
    cell_label,
    is_judged_by_proofs,
    lookup,
    median_ratio,
    seed_ratios,
)
from stepward.report.text_table import TextTable
from stepward.report.words import count, listed, number, percent, points

_MISSING = "–"


def with_points(found: Row) -> str:
    return f"{points(found['difference'])} ({points(found['low'])} to {points(found['high'])})"


def _with_interval(found: Row) -> str:
    if found["accuracy"] is None:
        return _MISSING
    return f"{percent(found['accuracy'])} ({100 * found['low']:.1f} to {100 * found['high']:.1f})"


def _each_seed(shares: Sequence[float | None]) -> str:
    return ", ".join(number(share and 100 * share, ".0f") for share in shares)


def _change(found: Row, form: str) -> str:
    return _MISSING if found["after"] is None else " to ".join(number(found[at], form) for at in ("before", "after"))


def _seeds(row: Row) -> str:
    done, missing = len(row["seeds"]), len(row.get("failed", ())) + len(row.get("pending", ()))
    stopped = sum(failure.get("stage") == "verdict" for failure in row.get("failed", ()))
    return (f"{done} of {done + missing}" if missing else str(done)) + (f", {stopped} stopped" if stopped else "")


# By its title, the dotted key of a column's value in a row, or None for the row, and how that is written.
COLUMNS: dict[str, tuple[str | None, Callable[[Any], str]]] = {
    "Baseline": ("baseline", str),
    "Difference": ("difference", with_points),
    "Greedy difference": ("greedy_difference", with_points),
    "Last difference": ("last_difference", with_points),
    "Difference in proofs": ("proof_difference", with_points),
    "Each seed's difference": ("difference.differences", lambda seeds: ", ".join(map(points, seeds))),
    "From the best": ("from_best", with_points),
    "Before": ("before.accuracy", percent),
    "Accuracy": (None, _with_interval),
    "Gain": ("gain", with_points),
    "Greedy": ("greedy.accuracy", percent),
    "Last checkpoint": ("last", _with_interval),
    "Each seed": ("accuracies", _each_seed),
    "Each seed's last": ("last.accuracies", _each_seed),
    "Validation": ("validation", percent),
    "Valid proofs": ("valid_proofs", partial(_change, form=".1%")),
    "Gain in proofs": ("proof_gain", with_points),
    "Steps": ("steps", partial(_change, form=".1f")),
    "Seeds": (None, _seeds),
    "Problems": ("problems", count),
    "Episodes": ("episodes", count),
    "Tokens": ("tokens", count),
    "Seconds of training": ("seconds", count),
    "Seconds in all": ("total_seconds", count),
    "PRM's ROC-AUC": ("roc_auc.prm", number),
    "ORM's ROC-AUC": ("roc_auc.orm", number),
    "Reward's ROC-AUC": ("reward_roc_auc", number),
    "Verdict": ("verdicts", ", ".join),
    "Alarms": ("alarms", alarm_counts),
    "Got there": ("match", lambda match: f"{match['reached']} of {match['compared']}"),
    **{title: ("match", partial(median_ratio, ratio=ratio)) for ratio, title in RATIOS.items()},
    "Episodes to match": ("match", partial(seed_ratios, ratio="of_budget")),
}
_MAIN = ("Difference", "Accuracy", "Before", "Greedy", "Seeds", "Problems")
_OTHERS = {
    "Other differences from the baseline, in points": (
        ("Greedy difference", "Last difference", "Difference in proofs", "Each seed's difference"),
        "The first is that of greedy answers, and the second that of the last checkpoints.",
    ),
    "Choosing a cell": (
        ("Validation", "From the best", "Gain", "Last checkpoint", "Each seed"),
        "The best cell is that of the highest validation accuracy. Where valid proofs chose every checkpoint, they "
        "choose the cell too, and measure the distance from it. All columns but the first are on the test problems.",
    ),
    "Accuracy by the steps that a problem needs": (("By steps",), "Before PPO and after it."),
    "Cost of a run": (
        ("Episodes", "Tokens", "Seconds of training", "Seconds in all"),
        "Tokens are those that training generated. The last column adds the tests, and all stages that PPO needs.",
    ),
    "Responses and reward models": (
        ("Steps", "Valid proofs", "PRM's ROC-AUC", "ORM's ROC-AUC", "Verdict", "Alarms"),
        "",
    ),
    "Episodes to match the baseline's best validation result": (
        ("Got there", *RATIOS.values(), "Episodes to match"),
        "The median of the seeds with their range, as a share of all the baseline's episodes, and of those after "
        "which it got there itself. Below 1 is faster. The last column has each seed's share of the budget.",
    ),
}


def sweep_tables(rows: Sequence[Row]) -> list[TextTable]:
    """The main table comes first. A line, a column or a table with nothing in it is left out."""
    baselines = list(dict.fromkeys(row["baseline"] for row in rows if row.get("baseline")))
    proofs = ("Difference in proofs", "Valid proofs") if is_judged_by_proofs(rows) else ()
    main = (*(["Baseline"] if len(baselines) > 1 else []), *proofs, *_MAIN)
    tables = [cell_table(rows, main, "Test accuracy after PPO", " ".join(_method(rows, baselines)))]
    for source in dict.fromkeys(source for row in rows for source in row.get("more_tests", ())):
        tables.append(cell_table(on_test(rows, source), (*main, "Valid proofs"), f"The same on {source}"))
    tables += [cell_table(rows, columns, title, note) for title, (columns, note) in _OTHERS.items()]
    return [table for table in tables if len(table.header) > 1]


def on_test(rows: Sequence[Row], source: str) -> list[Row]:
    """The rows, with their figures on one of data.more_tests in the place of those on data.test."""
    return [{**row, **row["more_tests"][source]} for row in rows if source in row.get("more_tests", ())]


def cell_table(rows: Sequence[Row], titles: Sequence[str], title: str = "", note: str = "") -> TextTable:
    """A line for each cell. `titles` are those of `COLUMNS`, or "By steps", which stands for several."""
    columns: dict[str, list[str]] = {}
    for name in titles:
        columns |= _by_steps(rows) if name == "By steps" else {name: [_text(row, *COLUMNS[name]) for row in rows]}
    filled = {name: column for name, column in columns.items() if set(column) - {_MISSING}}
    lines = zip(map(cell_label, rows), *filled.values(), strict=True)
    return TextTable(title, ["Cell", *filled], [line for line in lines if set(line[1:]) - {_MISSING}], note)


def _text(row: Row, key: str | None, form: Callable[[Any], str]) -> str:
    value = row if key is None else lookup(row, key)
    return _MISSING if value is None else form(value) or _MISSING


def _by_steps(rows: Sequence[Row]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for place, row in enumerate(rows):
        for found in lengths if len(lengths := row.get("by_steps", ())) > 1 else ():
            steps = "–".join(map(str, dict.fromkeys((found["from"], found["to"]))))
            name = f"{steps} step{'' if steps == '1' else 's'} (n = {count(found['count'])})"
            columns.setdefault(name, [_MISSING] * len(rows))[place] = _change(found, ".0%")
    return columns


def _method(rows: Sequence[Row], baselines: Sequence[str]) -> Iterator[str]:
    yield "Means of the seeds, at the checkpoint that did best on the validation problems."
    if differences := [row["difference"] for row in rows if row.get("difference")]:
        yield f"The difference from {baselines[0] if len(baselines) == 1 else 'the baseline'} is in points."
        if all(found["paired"] for found in differences):
            yield "It is paired by problem and by seed."
    if not (seeded := [row for row in rows if len(row["seeds"]) > 1]):
        yield "With one seed, the 95% intervals cover the choice of problems, and not the luck of the seed."
    elif "shared_stages" not in seeded[0]:
        yield "The 95% intervals cover the seeds alone. Run the sweep again to add the problems; it trains nothing."
    else:
        yield "The 95% intervals cover the problems and the seeds."
        shared = dict.fromkeys(stage for row in seeded for stage in row["shared_stages"])
        stages = f"and the stages {listed(shared)}, whose luck is left out" if shared else "and no stage"
        yield f"A cell's seeds share their problems {stages}."
