"""The solutions that the page shows, by filter: a few of each kind, from one pass over the files."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from stepward.records import SIBLING
from stepward.report.html.cards import MOST_CASES, Case, case, column, scores_or_labels, within_budget
from stepward.report.html.folder import Folder, Row
from stepward.report.words import counted, is_number

_ROLES = {"majority": "Majority vote", "prm": "Best-of-N by the PRM"}
_FINDERS = {"exact": "The exact check finds this step wrong.", "arithmetic": "This step's arithmetic is wrong."}


@dataclass(frozen=True)
class FilterResult:
    """What one filter shows."""

    total: int
    cases: tuple[Case, ...]
    is_random: bool  # solutions drawn at random, or else problems, the clearest first


class _Reservoir:
    """A uniform sample of a stream (Vitter's algorithm R), the same for the same stream."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.rows: list[Row] = []
        self.total, self._random = 0, random.Random(0)
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        self.total += 1
        place = self._random.randrange(self.total)
        if len(self.rows) < MOST_CASES:
            self.rows.insert(place, row)
        elif place < MOST_CASES:
            self.rows[place] = row


def solutions(folder: Folder) -> Row | None:
    source = next((name for name in ("selection", "labels", "solutions") if any(folder.rows(f"{name}.jsonl"))), None)
    if source is None:
        return None
    threshold = folder.threshold if source == "selection" else 0.5
    reservoirs = {name: _Reservoir() for name in ("all", "wrong", *(() if source == "solutions" else ("lucky",)))}
    for row in _real_solutions(folder, source):
        reservoirs["all"].add(row)
        if row.get("is_correct") is False:
            reservoirs["wrong"].add(row)
        elif "lucky" in reservoirs and _is_false_positive(row, threshold):
            reservoirs["lucky"].add(row)
    results = {name: _sampled(reservoir, threshold) for name, reservoir in reservoirs.items()}
    if source == "selection" and folder.has("selection_cases.jsonl"):
        results |= _found_by_select(folder)  # its false positives are checked by rule where they can be
    if source == "selection" and folder.has("labels.jsonl"):
        results["labels"] = _sampled(_Reservoir(_real_solutions(folder, "labels")), 0.5)
    has_scores = any(map(scores_or_labels, reservoirs["all"].rows))
    return {"source": source, "has_scores": has_scores, "threshold": threshold, "results": results}


def _real_solutions(folder: Folder, source: str) -> Iterable[Row]:
    return (row for row in folder.rows(f"{source}.jsonl") if not row.get("made") and row.get("labeller") != SIBLING)


def _is_false_positive(row: Row, threshold: float) -> bool:
    return bool(row.get("is_correct")) and any(
        is_number(score) and score < threshold for score in scores_or_labels(row)
    )


def _sampled(reservoir: _Reservoir, threshold: float) -> FilterResult:
    return FilterResult(
        reservoir.total, within_budget(case(row, [column(row, threshold)]) for row in reservoir.rows), is_random=True
    )


def _found_by_select(folder: Folder) -> dict[str, FilterResult]:
    """The file has the clearest cases of a kind first."""
    kinds: dict[str, list[Row]] = {"lucky": [], "majority_wrong": [], "prm_wrong": []}
    for row in folder.rows("selection_cases.jsonl"):
        kinds.get(row.get("kind", ""), []).append(row)
    return {
        name: FilterResult(
            len(rows), within_budget(_side_by_side(row, folder.threshold) for row in rows), is_random=False
        )
        for name, rows in kinds.items()
    }


def _side_by_side(row: Row, threshold: float) -> Case:
    remarks = {row["wrong_step"]: _FINDERS[row["found_by"]]} if row.get("found_by") in _FINDERS else {}
    return case(row, (column(solution, threshold, _title(solution), remarks) for solution in row["solutions"][:2]))


def _title(row: Row) -> str | None:
    role = _ROLES.get(row.get("role", ""))
    return f"{role} · {counted(row['votes'], 'vote')}" if role and "votes" in row else role
