"""Reads the options of multiple-choice questions, and turns each gold answer into its option's letter."""

import logging
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from string import ascii_uppercase
from typing import Any

from stepward.config import DataConfig
from stepward.data.readers import columns
from stepward.data.readers.answers import is_missing
from stepward.data.readers.cells import as_text
from stepward.data.readers.row import Row
from stepward.errors import InputError
from stepward.runtime.seeds import derive_seed

logger = logging.getLogger(__name__)

_LABELLED = re.compile(r"\(?([A-Za-z])\s?[).:]\s*(.*)", re.DOTALL)  # "A) 21", "(A) 21" or "A. 21"
_LETTER = re.compile(r"\(?([A-Za-z])[).]?")
_LABEL_IN_CELL = re.compile(r"(?:^|[,;|]?\s)\(?([A-Za-z])\s?\)")
_LABEL_ON_LINE = re.compile(r"^\(?([A-Z])[).] (.*)", re.MULTILINE)
_OPTION_WORD = re.compile(r"(?i)^(option|choice)[ _]?")
OPTION_COLUMN = re.compile(r"((?:answer)?(?:option|choice)|opt?|ending|alternative|answer|ans|sol|)([a-z]|\d\d?)")
_LABEL_ORDERS = (ascii_uppercase, [str(number) for number in range(26)], [str(number) for number in range(1, 27)])
_WRONG_COLUMN = re.compile(r"((incorrect|wrong)(answer|option|choice)|distractor)(s|[a-z]|\d\d?)")


@dataclass(frozen=True)
class Choices:
    texts: tuple[str, ...]
    labels: tuple[str, ...] = tuple(ascii_uppercase)  # as the file has them: ARC numbers some options from 1
    column: str | None = None  # None where each option has a column, or the question lists them
    right: str | None = None  # the gold's letter, where the right option has a column of its own


def is_letter(text: str | None) -> bool:
    return bool(_LETTER.fullmatch(text or ""))


def read_choices(row: Row, whole: bool = True) -> Choices | None:
    """The options that a row lists in one column, or has as a right answer and wrong ones."""
    for name in row.present(columns.CHOICES if whole else columns.CHOICES[:-1]):
        if options := _labels_and_texts(row, name):
            labels, texts = zip(*options, strict=True)
            return Choices(texts, labels, name)
    names = [name for name in row.fields if _WRONG_COLUMN.fullmatch(columns.normalize_name(name))]
    return _shuffled(row, list(map(row.parsed, names))) if names and whole else None


def _shuffled(row: Row, cells: list[Any]) -> Choices | None:
    """The right answer among the wrong ones in these cells. A single wrong one only shows a typical mistake."""
    right = as_text(row.get(row.first_filled(columns.GOLD) or ""))
    wrong = [as_text(item) for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
    if not (right and any(wrong) and (cells[1:] or isinstance(cells[0], list))):
        return None
    texts = tuple(sorted({right, *filter(None, wrong)}))  # so that the order below cannot depend on which is right
    texts = tuple(sorted(texts, key=lambda text: derive_seed(row.get(*columns.QUESTION), texts, text)))
    return Choices(texts, right=chr(ord("A") + texts.index(right)))


def option_columns(row: Row, question: str, whole: bool = True) -> Choices | None:
    """The options that have a column each, such as `option1` and `option2`. Without `whole`, only lettered ones."""
    found: dict[str, dict[str, str]] = {}
    for name in row.fields:
        if (part := OPTION_COLUMN.fullmatch(columns.normalize_name(name))) and (whole or as_text(row.fields[name])):
            found.setdefault(part[1], {})[part[2].upper()] = name
    for prefix, names in sorted(found.items(), reverse=True):
        runs = (list(takewhile(names.__contains__, labels)) for labels in _LABEL_ORDERS[: 3 if whole else 1])
        options = {label: text for label in max(runs, key=len) if (text := as_text(row.get(names[label])))}
        if len(options) > 1 and _are_options(row, prefix, options, question, whole):
            return Choices(tuple(options.values()), tuple(options))
    return None


def _are_options(row: Row, prefix: str, options: Mapping[str, str], question: str, whole: bool) -> bool:
    """Columns `a` and `b` may be operands instead, and `answer1` and `answer2` the parts of the answer."""
    gold = as_text(row.get(row.first_filled(columns.GOLD + columns.RIGHT_CHOICE) or ""))
    if not whole or is_letter(gold):
        return is_letter(gold) and (whole or prefix in ("option", "choice", ""))
    is_shown = all(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", question) for text in options.values())
    if not prefix:
        is_one_of_many = len(options) > 3 and gold in options.values()
        return "A" in options and ("D" in row.fields or (not is_shown and ("B" in row.fields or is_one_of_many)))
    if prefix in ("answer", "ans", "sol"):
        return bool(row.present(columns.RIGHT_CHOICE))
    return "A" in options if prefix == "op" else gold in options or not is_shown  # op1 is an operator, opa an option


def listed_choices(question: str, gold: str | None) -> Choices | None:
    """The options that a question lists itself, a line each, as in BIG-Bench Hard, if the gold is one's letter."""
    if not (letter := _LETTER.fullmatch(gold or "")):
        return None
    texts: list[str] = []
    for label, text in _LABEL_ON_LINE.findall(question):
        if label == "A":  # the last list counts: any before it belong to examples
            texts = []
        if ascii_uppercase.index(label) == len(texts):
            texts.append(text.strip())
    return Choices(tuple(texts)) if texts[1:] and letter[1] in ascii_uppercase[: len(texts)] else None


def _labels_and_texts(row: Row, name: str) -> list[tuple[str, str]]:
    match row.parsed(name):
        case {"label": list(labels), "text": list(texts)} if len(labels) == len(texts):
            pairs = list(zip(labels, texts, strict=True))
        case dict(by_label) if all(len(label) == 1 for label in by_label):
            pairs = [(label, text) for label, text in by_label.items() if text is not None]
        case [{"label": _, "text": _}, *_] as items if all(isinstance(item, dict) for item in items):
            pairs = [(item.get("label"), item.get("text")) for item in items]
        case list(items) if not any(isinstance(item, dict) for item in items):
            pairs = _without_labels(list(map(_option_text, items)))
        case str(cell) if _in_order((parts := _LABEL_IN_CELL.split(cell))[1::2]) and not parts[0]:
            pairs = list(zip(parts[1::2], parts[2::2], strict=True))
        case _:
            pairs = []
    return [(_option_text(label), _option_text(text)) for label, text in pairs] if pairs[1:] else []


def _option_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else as_text(value) or ""


def _without_labels(texts: list[str]) -> list[tuple[str, str]]:
    labelled = [(found[1], found[2]) for text in texts if (found := _LABELLED.fullmatch(text))]
    if len(labelled) == len(texts) and _in_order([label for label, _ in labelled]):
        return labelled
    return [(ascii_uppercase[index : index + 1], text) for index, text in enumerate(texts)]


def _in_order(labels: Sequence[str]) -> bool:
    return ascii_uppercase.startswith("".join(labels).upper())


_Reading = Callable[[Choices, str], int | None]  # from a gold answer to the index of its option
_Indices = list[int | None]


def _by_label(choices: Choices, gold: str) -> int | None:
    labelled = _LABELLED.fullmatch(gold)
    label = labelled[1] if labelled and labelled[2] in ("", *choices.texts) else _OPTION_WORD.sub("", gold).strip("()")
    labels = [given.upper() for given in choices.labels[: len(choices.texts)]]
    return labels.index(label.upper()) if label.upper() in labels else None


def _by_text(choices: Choices, gold: str) -> int | None:
    for spelling in (str, str.casefold):
        texts = [spelling(as_text(text) or "") for text in choices.texts]
        if spelling(gold) in texts:
            return texts.index(spelling(gold))
    return None


def _by_index(base: int, choices: Choices, gold: str) -> int | None:
    return {str(index + base): index for index in range(len(choices.texts))}.get(gold)


@dataclass(frozen=True)
class MultipleChoice:
    row: Row
    choices: Choices
    gold: str | None
    gold_is_number: bool  # by its type in the file, as MMLU's index is


def gold_letters(questions: Sequence[MultipleChoice], data: DataConfig) -> list[str | None]:
    """A gold may be an option's label, its text or its index. All of a file's are read in the same way, if they can."""
    answered = [question for question in questions if _is_answered(question)]
    indexed: list[_Reading] = [partial(_by_index, 0), partial(_by_index, 1)]
    readings: list[_Reading] = [_by_label, _by_text, *indexed]
    found = {read: [read(question.choices, str(question.gold)) for question in answered] for read in readings}
    if (base := data.answer_index_base) is not None:
        readings = [indexed[base], _by_label, _by_text]
    fitting = [read for read in readings if None not in found[read]]
    is_index = base is None and bool(answered) and all(str(question.gold).isdigit() for question in answered)
    if is_index and _by_text in fitting and (others := [r for r in fitting if found[r] != found[_by_text]]):
        is_numbered = _numbers_are_indices(answered, found[_by_text], found[others[0]])
        fitting = [read for read in fitting if (read in others) == is_numbered]
    # One problem alone shows nothing, and follows the convention.
    if fitting == indexed and data.whole_problems and len({(q.choices.texts, q.gold) for q in answered}) > 1:
        raise InputError(
            f"{answered[0].row.where}: no answer is 0 and none is the number of options, so the options could be "
            "counted from 0 or from 1. Set --data.answer_index_base to 0 or 1, or give the answers as letters."
        )
    if fitting == [indexed[1]] and base is None:
        logger.warning("%s: the answers are read as the options' numbers, counted from 1.", answered[0].row.where)
    indices = iter(found[fitting[0]] if fitting else _row_by_row(answered, {read: found[read] for read in readings}))
    return [ascii_uppercase[next(indices) or 0] if _is_answered(question) else None for question in questions]


def _is_answered(question: MultipleChoice) -> bool:
    """Test sets whose answers are secret have -1 in their place."""
    if (gold := question.gold) is None:
        return False
    return _by_text(question.choices, gold) is not None or not (gold == "-1" or is_missing(question.row, gold))


def _numbers_are_indices(answered: Sequence[MultipleChoice], by_text: _Indices, by_index: _Indices) -> bool:
    """Where each gold is both an index and an option's text, only the types in the file can tell which is meant."""
    question = next(q for q, text, index in zip(answered, by_text, by_index, strict=True) if text != index)
    row, given = question.row, question.row.get(question.choices.column or "")
    has_numbers = isinstance(given, list) and not isinstance(given[0], str)
    if row.from_table or not question.choices.column or (has_numbers and question.gold_is_number):
        raise InputError(
            f"{row.where}: the answer {question.gold} could be an option's text or its index. Give answers as "
            "letters, or set --data.answer_index_base if they are indices."
        )
    return question.gold_is_number or question.gold in question.choices.labels


def _row_by_row(answered: Sequence[MultipleChoice], found: Mapping[_Reading, _Indices]) -> _Indices:
    """Labels and texts may be mixed in a file. Otherwise the fault is in a row that the likeliest reading misses."""
    mixed = [text if label is None else label for label, text in zip(found[_by_label], found[_by_text], strict=True)]
    if None not in mixed:
        return mixed
    question = answered[min(mixed, *found.values(), key=lambda read: read.count(None)).index(None)]
    raise InputError(
        f"{question.row.where}: the answer {reprlib.repr(question.gold)} is none of the row's "
        f"{len(question.choices.texts)} options. Give one option's letter, text or index from 0, or rename the column "
        "of options if it is something else."
    )
