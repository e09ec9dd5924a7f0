"""Turns rows into problems, and warns of what in them looks wrong or goes unused."""

import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from stepward.config import DataConfig
from stepward.data.readers import columns
from stepward.data.readers.answers import clean_golds
from stepward.data.readers.cells import as_text
from stepward.data.readers.choices import MultipleChoice, gold_letters, listed_choices
from stepward.data.readers.columns import normalize_name
from stepward.data.readers.conversations import rated_steps
from stepward.data.readers.golds import label_is_verdict, read_gold
from stepward.data.readers.questions import read_question, template_columns
from stepward.data.readers.row import Row, column_names
from stepward.data.readers.sources import read_source
from stepward.errors import InputError
from stepward.records import Problem
from stepward.runtime.seeds import derive_seed
from stepward.utils.reasoning_gym import gym_problems, is_gym_source

logger = logging.getLogger(__name__)

_QUESTION_PART = re.compile(
    "(question|problem|prompt|input|instruction|message|body|context|passage|article|paragraph|background|story"
    "|scenario|premise|hypothesis|fact|rule|statement|table|image|figure|diagram|ending|targetscore)s?"
    r"|(answer)?(option|choice|distractor)(s|[a-j]|\d+)?"
)


def read_problems(source: str, *, split: str = "train", **settings: Any) -> list[Problem]:
    """The problems in a file, a folder or a Hub data set (`owner/name[:config[:split]]`), in order.

    `split` is taken from a Hub set or a saved `DatasetDict` when the source names none. The settings are keys of
    the `data` section, such as `question_column`, `answer_column` and `question_template`.
    """
    if is_gym_source(source):
        return gym_problems(source, derive_seed(split))
    return problems_in(list(read_source(source, split)), source, DataConfig(**settings))


def problems_in(rows: list[Row], source: str, data: DataConfig | None = None) -> list[Problem]:
    data, by_label = data or DataConfig(), label_is_verdict(rows)
    _check_columns(rows, source, data)
    read = [_read_row(problem_id, row, data, by_label) for problem_id, row in zip(_unique_ids(rows), rows, strict=True)]
    letters = iter(gold_letters([multiple for _, multiple in read if multiple], data))
    golds = clean_golds(rows, [next(letters) if multiple else problem.answer for problem, multiple in read])
    problems = [p if p.answer == gold else replace(p, answer=gold) for (p, _), gold in zip(read, golds, strict=True)]
    _warn_of_missing_answers(rows, problems, source)
    _warn_of_unused_columns(problems, source, template_columns(data.question_template or ""))
    return problems


def _check_columns(rows: Sequence[Row], source: str, data: DataConfig) -> None:
    question_column, answer_column, template = data.question_column, data.answer_column, data.question_template
    if not rows:
        raise InputError(f"{source} holds no problems. Add rows with a question and an answer.")
    if template and (question_column or not template_columns(template)):
        raise InputError(
            'data.question_template must name columns in braces, as in "{context}\\n{question}", and it takes the '
            "place of data.question_column. Set only one of the two."
        )
    for column in filter(None, (question_column, answer_column, *template_columns(template or ""))):
        if not any(as_text(row.get(column)) for row in rows):
            braces = " In data.question_template, write {{ and }} for braces that are text." if template else ""
            raise InputError(f"{source} has nothing in a column {column!r}. Name one of: {column_names(rows)}.{braces}")


def _read_row(problem_id: str, row: Row, data: DataConfig, by_label: bool) -> tuple[Problem, MultipleChoice | None]:
    """The problem and, if it has options, what it takes to turn its gold answer into a letter."""
    question = read_question(row, data)
    if question.reply and rated_steps(row):
        raise InputError(f"{row.where}: the messages label steps, and hold no problem. Name the file as label.file.")
    gold = read_gold(row, question, data, by_label)
    choices = question.choices or listed_choices(question.text, gold.answer if gold.column else None)

    # A list or an object is worth keeping as it is, and in tasks such as Countdown a target is part of the question.
    given = row.get(gold.column) if gold.column else None
    is_kept = isinstance(given, list | dict) or gold.column in ("target", *columns.MORE_ANSWERS)
    used = {*row.present(columns.ID)[:1], question.column, None if is_kept else gold.column, gold.solution_column}
    names = {normalize_name(name) for name in used if name}
    names -= {*map(normalize_name, template_columns(data.question_template or ""))}
    metadata = {name: value for name, value in row.fields.items() if normalize_name(name) not in names}
    texts, alone = choices.texts if choices else (), not data.whole_problems
    problem = Problem(problem_id, question.text, gold.answer, gold.solution, texts, question.messages, metadata, alone)
    answer = gold.answer and ((choices and choices.right) or gold.answer)
    return problem, MultipleChoice(row, choices, answer, isinstance(given, int | float)) if choices else None


def _unique_ids(rows: list[Row]) -> Iterator[str]:
    """Each row's own id, or its position from 1. A second "a" becomes "a#2"."""
    uses: Counter[str] = Counter()
    for position, row in enumerate(rows, 1):
        given = row.get(*columns.ID)
        name = (given.strip() if isinstance(given, str) else as_text(given)) or str(position)
        while uses[name]:
            uses[name] += 1
            name = f"{name}#{uses[name]}"
        uses[name] = 1
        yield name


def _warn_of_missing_answers(rows: Sequence[Row], problems: Sequence[Problem], source: str) -> None:
    unanswered = [row.where for row, problem in zip(rows, problems, strict=True) if problem.answer is None]
    if len(unanswered) == len(rows):
        message = (
            "%s has no answers. If a column holds them, name it with --data.answer_column; it has: %s. "
            "A verifier of your own may need none."
        )
        logger.warning(message, source, column_names(rows))
    elif unanswered:
        message = "No answer in %d of %d problems, first at %s. An answer that its row contradicts does not count."
        logger.warning(message, len(unanswered), len(rows), unanswered[0])
    if problem := next((problem for problem in problems if (problem.answer or "").startswith('{"')), None):
        logger.warning(
            "%s: the answer of problem %r is an object, which only a verifier of your own can use. If a part of it "
            "is the answer, name that with a dot, as in --data.answer_column answer.value.",
            source,
            problem.id,
        )


def _warn_of_unused_columns(problems: Sequence[Problem], source: str, in_template: Sequence[str]) -> None:
    used = {normalize_name(name.partition(".")[0]) for name in in_template}
    unused = {
        name: None
        for problem in problems
        for name, value in problem.metadata.items()
        if _QUESTION_PART.fullmatch(key := normalize_name(name)) and key not in used
        if not (problem.choices and key.endswith(("choices", "options"))) and not _is_shown(value, problem)
    }
    if unused:
        logger.warning(
            "%s: the model will not see %s, which may be part of the question. If so, build the question with "
            "--data.question_template, as in '{%s}\\n{question}'.",
            source,
            ", ".join(f"the column {name!r}" for name in unused),
            next(iter(unused)),
        )


def _is_shown(value: Any, problem: Problem) -> bool:
    match value:
        case list(parts):
            return all(_is_shown(part, problem) for part in parts)
        case {"role": _, "content": content}:
            return _is_shown(content, problem)
    text = (as_text(value) or "").replace("\u00a0", " ")
    return text in problem.question or any(text in message.content for message in problem.messages)
