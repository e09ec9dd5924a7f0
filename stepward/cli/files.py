"""The `grade` and `inspect` commands, which read a file and print JSON Lines."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from stepward.config import Config, DataConfig
from stepward.data.readers import Row, as_text, columns, read_problems, read_rows
from stepward.data.readers.answers import read_golds
from stepward.data.readers.choices import (
    MultipleChoice,
    gold_letters,
    is_letter,
    listed_choices,
    option_columns,
    read_choices,
)
from stepward.data.readers.labels import has_labels, labels_in
from stepward.data.readers.problems import problems_in
from stepward.data.readers.sources import read_source
from stepward.data.repeats import without_repeats
from stepward.errors import InputError
from stepward.records import Problem
from stepward.utils.reasoning_gym import is_gym_source
from stepward.utils.terminal import print_rows
from stepward.verifiers import MATH, verifier_for
from stepward.verifiers.base import GoldVerifier


def grade(file: str, config: Config | None = None, folder: Path = Path()) -> None:
    rows, data = rows_of(file), (config or Config()).data
    verifier, gold_column = verifier_for(data), data.answer_column or "gold"
    for row in rows:
        require_columns(row, *([gold_column] if isinstance(verifier, GoldVerifier) else []), "response")
    if verifier is MATH:
        problems = _math_problems(rows, read_golds(rows, gold_column), data)
    else:
        named = gold_column if any(as_text(row.get(gold_column)) for row in rows) else data.answer_column
        problems = problems_in(list(map(_as_problem_row, rows)), file, replace(data, answer_column=named))
    grades = verifier.grade(problems, [as_text(row.get("response")) or "" for row in rows])
    print_rows(
        row.fields | {"answer": g.answer, "is_correct": g.is_correct} for row, g in zip(rows, grades, strict=True)
    )


def _as_problem_row(row: Row) -> Row:
    """The row as a run would read it, with its options and other columns. A problem must have a question."""
    has_question = row.present((*columns.QUESTION, *columns.CONVERSATION, "instruction"))
    return row if has_question else replace(row, fields=row.fields | {"question": "?"})


def _math_problems(rows: Sequence[Row], golds: Sequence[str | None], data: DataConfig) -> list[Problem]:
    """The question is optional. With it, an answer that only copies it earns nothing."""
    problems, unlettered = [], {}
    for index, (row, gold) in enumerate(zip(rows, golds, strict=True)):
        question = text if isinstance(text := row.get(*columns.QUESTION), str) else ""
        choices = read_choices(row) or option_columns(row, question) or listed_choices(question, gold)
        problems.append(Problem(row.where, question, gold, choices=choices.texts if choices else ()))
        if choices and not (is_letter(gold) and gold not in choices.texts):
            is_number = isinstance(row.get(data.answer_column or "gold"), int | float)
            unlettered[index] = MultipleChoice(row, choices, choices.right or gold, is_number)
    for index, letter in zip(unlettered, gold_letters(list(unlettered.values()), data), strict=True):
        problems[index] = replace(problems[index], answer=letter)
    return problems


def inspect(
    file: str, config: Config | None = None, folder: Path = Path(), prompt: bool = False, metadata: bool = False
) -> None:
    config = config or Config()
    rows, data = [] if is_gym_source(file) else list(read_source(file, "train")), config.data
    named = (data.question_column, data.answer_column, data.question_template)
    if any(map(has_labels, rows)) and not (any(named) or prompt):
        print_rows(map(vars, list(labels_in(rows))))
        return
    problems = read_problems(file) if is_gym_source(file) else problems_in(rows, file, data)
    without_repeats(problems, file, data)  # for its warnings
    shown = [_as_json(problem, metadata) for problem in problems]
    if prompt:
        shown = [row | {"prompt": text} for row, text in zip(shown, _prompts(problems, config, folder), strict=True)]
    print_rows(shown)


def _prompts(problems: Sequence[Problem], config: Config, folder: Path) -> list[str]:
    """The text of the very tokens that the generator is given, special tokens included."""
    from stepward.generation.prompts import encode_prompt  # these import torch
    from stepward.models.loading import load_tokenizer
    from stepward.models.scratch import scratch_tokenizer

    if config.warmup.source != "none" and (folder / "warmup/tokenizer_config.json").is_file():
        tokenizer = load_tokenizer(str(folder / "warmup"))
    elif name := config.model.model_name_or_path:
        tokenizer = load_tokenizer(name, config.model.model_revision)
    else:
        tokenizer = scratch_tokenizer()
    prompts = (encode_prompt(problem.question, tokenizer, config.format, problem.messages) for problem in problems)
    return [str(tokenizer.decode(prompt, clean_up_tokenization_spaces=False)) for prompt in prompts]


def _as_json(problem: Problem, metadata: bool) -> dict[str, Any]:
    """Choices and messages are shown only where the problem has some."""
    fields = vars(problem) | {"messages": tuple(map(vars, problem.messages))}
    hidden = ("last_message_only", *(() if metadata else ["metadata"]))
    return {key: value for key, value in fields.items() if value != () and key not in hidden}


def rows_of(file: str) -> list[Row]:
    if rows := list(read_rows(file)):
        return rows
    raise InputError(f"{file} has no rows. Give a file with at least one.")


def require_columns(row: Row, *names: str) -> None:
    for name in names:
        if not row.has(name):
            raise InputError(f"{row.where} has no {name}, only {', '.join(row.fields)}. Add that field.")
