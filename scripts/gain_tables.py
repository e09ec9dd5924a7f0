"""What each arm of a sweep gained on groups of test problems, paired problem by problem, and its curves."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from scripts.result_files import runs, verdicts
from stepward.report.plots import Line, Panel
from stepward.sweep.cells import find_sweep, read_cells
from stepward.sweep.outcomes import metric_rows
from stepward.utils.stats import paired_difference

_WITH_INTERVAL = "{difference:+.1f} ({low:.1f} to {high:.1f})"
_ANY, _ONE, _SEVERAL = None, range(1, 2), range(2, 100)


@dataclass(frozen=True)
class Group:
    label: str
    sources: tuple[str, ...]  # parts of the test sets' paths
    steps: range | None
    prefix: str = ""  # of the policies' names


def _hops(fewest: int, most: int) -> range:
    """The lines of a worked proof: the first fact, two for each hop, the verdict and the answer."""
    return range(2 * fewest + 3, 2 * most + 4)


_BOTH, _PRONTOQA, _OWN = ("asdiv", "svamp"), ("prontoqa",), ("logic",)
_LOGIC = (
    Group("**ProntoQA, valid proofs**", _PRONTOQA, _ANY, "proof_"),
    Group("ProntoQA, accuracy", _PRONTOQA, _ANY),
    Group("Ours, valid proofs", _OWN, _ANY, "proof_"),
    Group("The same, 1 or 2 hops", _OWN, _hops(1, 2), "proof_"),
    Group("The same, 3 to 5 hops", _OWN, _hops(3, 5), "proof_"),
    Group("The same, 6 hops", _OWN, _hops(6, 6), "proof_"),
    Group("Ours, accuracy", _OWN, _ANY),
    Group("Greedy: ProntoQA, valid proofs", _PRONTOQA, _ANY, "proof_greedy_"),
    Group("Greedy: ours, valid proofs", _OWN, _ANY, "proof_greedy_"),
)
_WORD_PROBLEMS = (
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
GROUPS = {"logic_rewards": _LOGIC, "word_rewards": _WORD_PROBLEMS}


def table(name: str, columns: list[str]) -> list[list[str]]:
    """A column names an arm, for its gain, or is "A minus B", for the difference of two arms' last checkpoints.

    The intervals are over the problems, for the mean of these seeds. So the first group also shows each seed.
    """
    arms, groups = {arm: runs(name, arm) for column in columns for arm in column.split(" minus ")}, GROUPS[name]

    def difference(column: str, group: Group, seeds: slice) -> dict[str, float]:
        arm, _, other = column.partition(" minus ")
        start = shares(arms[other or arm][seeds], group, "last" if other else "before")
        found = paired_difference(shares(arms[arm][seeds], group, "last"), start)
        return {key: 100 * (value or 0) for key, value in found.items()}

    def row(group: Group) -> list[str]:
        before = shares([run for own in arms.values() for run in own], group, "before")
        cells = (_WITH_INTERVAL.format_map(difference(column, group, slice(None))) for column in columns)
        return [group.label, str(len(before)), f"{fmean(before):.1%}", *cells]

    def each_seed(column: str) -> str:
        seeds = range(min(len(arms[arm]) for arm in column.split(" minus ")))
        return ", ".join(f"{difference(column, groups[0], slice(n, n + 1))['difference']:+.1f}" for n in seeds)

    first, *others = map(row, groups)
    rows = [first, ["The same in each seed", "", "", *map(each_seed, columns)], *others]
    return [["Problems", "Count", "Before", *columns], *([cell.replace("-", "−") for cell in own] for own in rows)]


def panels(name: str) -> list[Panel]:
    """Each update's own samples, as means over the seeds. Its problems are new, and the same in every arm."""

    def line(label: str, seeds: Sequence[Path], metric: str) -> Line:
        updates = list(zip(*map(metric_rows, seeds), strict=True))
        means = [fmean(row[metric] for row in rows) for rows in updates]
        return Line(label, [rows[0]["episode"] for rows in updates], means)

    arms, has_proofs = _arms(name), GROUPS[name] is _LOGIC
    metric, label = ("valid_proofs", "valid proofs") if has_proofs else ("accuracy", "accuracy")
    return [
        Panel([line(*arm, metric) for arm in arms.items()], "episodes", f"{label} on training problems", percent=True),
        Panel([line(*arm, "response/steps") for arm in arms.items()], "episodes", "steps in a response"),
    ]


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


def _arms(name: str) -> dict[str, list[Path]]:
    return {cell.label: own for cell in read_cells(find_sweep(name)) if (own := runs(name, cell.label))}
