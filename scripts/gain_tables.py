"""The table of what each arm of a sweep gained on groups of word problems, paired problem by problem."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from scripts.result_files import runs, verdicts
from stepward.sweep.cells import find_sweep, read_cells
from stepward.utils.stats import paired_difference

_ANY, _ONE, _SEVERAL = None, range(1, 2), range(2, 100)


@dataclass(frozen=True)
class Group:
    label: str
    sources: tuple[str, ...]  # parts of the test sets' paths
    steps: range | None
    prefix: str = ""  # of the policies' names


_BOTH = ("asdiv", "svamp")
GROUPS = (
    Group("**Both, two operations or more**", _BOTH, _SEVERAL),
    Group("Both, one operation", _BOTH, _ONE),
    Group("Both, all", _BOTH, _ANY),
    Group("ASDiv, two or more", ("asdiv",), _SEVERAL),
    Group("ASDiv, one", ("asdiv",), _ONE),
    Group("SVAMP, two or more", ("svamp",), _SEVERAL),
    Group("SVAMP, one", ("svamp",), _ONE),
    Group("GSM8K", ("gsm8k",), _ANY),
    Group("Greedy: both, two or more", _BOTH, _SEVERAL, "greedy_"),
    Group("Greedy: both, one", _BOTH, _ONE, "greedy_"),
)


def table(name: str, columns: list[str]) -> list[list[str]]:
    """A column names an arm, for its gain, or is "A minus B", for the difference of two arms' last checkpoints."""
    arms = {cell.label: runs(name, cell.label) for cell in read_cells(find_sweep(name))}
    every_run = [run for own in arms.values() for run in own]
    rows = [["Problems", "Count", "Before", *columns]]
    for group in GROUPS:
        before, cells = shares(every_run, group, "before"), []
        for column in columns:
            arm, _, other = column.partition(" minus ")
            start = shares(arms[other], group, "last") if other else shares(arms[arm], group, "before")
            cells.append(_points(shares(arms[arm], group, "last"), start))
        rows.append([group.label, str(len(before)), f"{fmean(before):.1%}", *cells])
    return rows


def shares(seeds: Sequence[Path], group: Group, policy: str) -> list[float]:
    """For each of the group's problems, the share of the seeds in which the policy got it right."""
    each = [
        [
            int(verdict)
            for source, own in verdicts(run).items()
            for steps, verdict in zip(own["steps"], own[group.prefix + policy], strict=True)
            if any(part in source for part in group.sources) and (group.steps is None or steps in group.steps)
        ]
        for run in seeds
    ]
    return [fmean(problem) for problem in zip(*each, strict=True)]


def _points(scores: Sequence[float], others: Sequence[float]) -> str:
    points = {key: 100 * (value or 0) for key, value in paired_difference(scores, others).items()}
    return "{difference:+.1f} ({low:.1f} to {high:.1f})".format_map(points).replace("-", "−")
