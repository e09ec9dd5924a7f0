"""A solution as a column of cards, a step each, cut to a size that a page can hold."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from stepward.report.html.folder import Row
from stepward.report.words import is_number

MOST_STEPS, MOST_CHARACTERS, MOST_CASES = 30, 1_000, 24
_BUDGET = 24_000  # characters of a list of cases
_CARD = 40  # what a card's own markup counts for


@dataclass(frozen=True)
class Card:
    number: int
    text: str
    score: float | None
    is_right: bool | None
    remark: str | None


@dataclass(frozen=True)
class Column:
    title: str | None
    cards: tuple[Card, ...]
    steps_left_out: int  # those before the last card
    answer: str | None
    is_correct: bool | None
    truncated: bool
    scores: tuple[tuple[str, float], ...]  # of the whole solution, by model


@dataclass(frozen=True)
class Case:
    """A problem with one or more of its solutions."""

    question: str
    gold: str | None
    columns: tuple[Column, ...]

    @property
    def size(self) -> int:
        return len(self.question) + sum(len(card.text) + _CARD for solution in self.columns for card in solution.cards)


def case(problem: Row, columns: Iterable[Column]) -> Case:
    return Case(cut(problem.get("question") or ""), _optional(problem.get("gold")), tuple(columns))


def column(row: Row, threshold: float, title: str | None = None, remarks: Mapping[int, str] | None = None) -> Column:
    """`remarks` go by a step's index."""
    steps, scores = row.get("steps") or [], scores_or_labels(row)
    cards = []
    for at in [*range(min(len(steps), MOST_STEPS) - 1), len(steps) - 1] if steps else []:
        score = scores[at] if at < len(scores) and is_number(scores[at]) else None
        is_right = None if score is None else score >= threshold
        cards.append(Card(at + 1, cut(steps[at]), score, is_right, (remarks or {}).get(at)))
    return Column(
        title,
        tuple(cards),
        len(steps) - len(cards),
        _optional(row.get("answer")),
        row.get("is_correct"),
        bool(row.get("truncated")),
        tuple((kind.upper(), row[f"{kind}_score"]) for kind in ("prm", "orm") if is_number(row.get(f"{kind}_score"))),
    )


def scores_or_labels(row: Row) -> Sequence[float | None]:
    """The PRM's scores, or else the labels."""
    return row.get("step_scores") or row.get("labels") or []


def within_budget(cases: Iterable[Case]) -> tuple[Case, ...]:
    kept: list[Case] = []
    size = 0
    for shown in cases:
        kept.append(shown)
        size += shown.size
        if size >= _BUDGET or len(kept) == MOST_CASES:
            break
    return tuple(kept)


def cut(text: object, most: int = MOST_CHARACTERS) -> str:
    text = str(text)
    return text if len(text) <= most else f"{text[:most]} [… {len(text) - most:,} more characters]"


def _optional(text: object) -> str | None:
    return None if text is None else cut(text, 200)
