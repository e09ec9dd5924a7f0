"""What one finished run of a sweep found, read from its folder."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from stepward.report.html.folder import Folder, Row
from stepward.report.sweep.rows import lookup
from stepward.utils.metric_names import VALIDATION_ACCURACY, start_name

# What is measured on each test problem, by its key in verdicts.jsonl, with the key of its mean in summary.json.
MEASURES = {
    **{when: f"{when}.accuracy" for when in ("before", "after", "last")},
    **{f"valid_proofs.{when}": f"{when}.valid_proofs" for when in ("before", "after")},
    "greedy": "after.greedy.accuracy",
}


@dataclass(frozen=True)
class Verdicts:
    """Whether each problem of a test set was answered right."""

    problems: int  # a hash, which two runs with the same problems share
    by_measure: Mapping[str, np.ndarray]

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        judged = [row for row in rows if row["after"] is not None]
        columns = {measure: [lookup(row, measure) for row in judged] for measure in MEASURES}
        known = {measure: np.array(column, bool) for measure, column in columns.items() if None not in column}
        return cls(hash(tuple((row["question"], row["gold"]) for row in judged)), known)


@dataclass(frozen=True)
class RunResult:
    summary: Mapping[str, Any]
    validation: float | None  # of the checkpoint that was kept
    metric: str
    curve: tuple[tuple[int, float], ...]  # (episode, the metric)
    verdicts: Mapping[str | None, Verdicts] = field(default_factory=dict)  # by source; None is data.test
    seconds: float | None = None  # of training, without validation
    tokens: int | None = None  # generated in training
    validation_accuracy: float | None = None  # of the kept checkpoint, also where `validation` is valid proofs

    @classmethod
    def read(cls, path: Path, metric: str | None = None) -> Self:
        """`metric` is the validation metric to read. By default it is the one that chose the run's checkpoint."""
        folder = Folder(path)
        summary, rows = folder.summary, folder.updates
        metric = metric or summary["ppo"].get("best_metric", VALIDATION_ACCURACY)
        best, accuracy = (_at_best(rows, name, summary["ppo"]["best_update"]) for name in (metric, VALIDATION_ACCURACY))
        metric = "accuracy" if best is None else metric
        curve = tuple((row["episode"], row[metric]) for row in rows if row.get(metric) is not None)
        if best is not None and curve[0][0] > 0 and start_name(metric) in rows[0]:
            curve = ((0, rows[0][start_name(metric)]), *curve)
        tests = defaultdict(list)
        for row in (*folder.rows("ppo/verdicts.jsonl"), *folder.rows("ppo/more_verdicts.jsonl")):
            tests[row.get("source")].append(row)
        verdicts = {source: Verdicts.of(judged) for source, judged in tests.items()}
        last = rows[-1] if rows else {}
        return cls(summary, best, metric, curve, verdicts, last.get("time/total"), last.get("tokens/total"), accuracy)

    def test(self, source: str | None) -> Row:
        """The figures of one of data.more_tests, or with None those of data.test."""
        return dict(self.summary["ppo"] if source is None else self.summary["ppo"]["more_tests"][source])


def _at_best(rows: Sequence[Row], metric: str, best_update: int) -> float | None:
    values: dict[int, float] = {row["update"]: row[metric] for row in rows if row.get(metric) is not None}
    if values and start_name(metric) in rows[0]:
        values.setdefault(0, rows[0][start_name(metric)])
    return values.get(best_update, max(values.values(), default=None))
