"""Builds a row's question from its columns: plain text, a conversation, a context, options, or the user's template."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import Any

from stepward.config import DataConfig
from stepward.data.readers import columns
from stepward.data.readers.cells import as_text
from stepward.data.readers.choices import OPTION_COLUMN, Choices, listed_choices, option_columns, read_choices
from stepward.data.readers.conversations import read_conversation, read_history
from stepward.data.readers.row import Row, column_names
from stepward.errors import InputError
from stepward.records import Message, transcript, with_choices

# A doubled brace, a column's name, or a line break as it is typed in a shell. \neq and \boxed{} stay as they are.
_TEMPLATE_PART = re.compile(r"(\{\{|\}\})|\{([^{}]+)\}|\\n(?![a-z])")
_NAMES = (*columns.QUESTION, *columns.CONVERSATION, "question_stem", "instruction", "sentence", "goal", "ctx")
_MORE_PARTS = columns.BEFORE + columns.AFTER


@dataclass(frozen=True)
class Question:
    text: str
    column: str | None = None  # where it was found, unless a template built it
    messages: tuple[Message, ...] = ()  # before the question
    reply: str | None = None  # the assistant's answer to it, in a whole conversation
    choices: Choices | None = None  # those in columns. The text lists them too.

    @property
    def in_full(self) -> str:
        return transcript(self.messages, self.text)


def read_question(row: Row, data: DataConfig) -> Question:
    choices = read_choices(row, data.whole_problems)
    if data.question_template:
        question = _fill_template(row, data.question_template, choices.texts if choices else ())
    elif data.question_column:
        question = _from_column(row, data.question_column)
    else:
        is_alpaca = row.has("instruction")  # whose input may be empty
        name = row.first_filled(_NAMES) if is_alpaca else next(iter(row.present(_NAMES)), None)
        question = _from_column(row, name or "question")
        question = replace(question, text=_with_other_parts(row, question.text, choices, data.whole_problems))
    text = question.text.replace("\u00a0", " ")
    messages = _earlier_messages(row, question, data.whole_problems)
    placed = map(columns.normalize_name, template_columns(data.question_template or ""))
    whole = data.whole_problems and not any(map(OPTION_COLUMN.fullmatch, placed))
    if choices := choices or option_columns(row, text, whole):
        if len(choices.texts) > len(ascii_uppercase):
            raise InputError(f"{row.where}: there are {len(choices.texts)} options, and only 26 letters. Remove some.")
        listed = listed_choices(text, "A")
        if with_choices("", choices.texts).strip() not in text and not (listed and listed.texts == choices.texts):
            text = with_choices(text, choices.texts)
    return Question(text, question.column, messages, question.reply, choices)


def for_other_rows(rows: Sequence[Row], data: DataConfig, flags: Collection[str] = ()) -> DataConfig:
    """A run's settings describe its own data. For other rows, those that fit stay, and those that `flags` name."""
    changes: dict[str, Any] = {"answer_index_base": None}
    for key in ("question_column", "answer_column", "question_template"):
        value = getattr(data, key) or ""
        names = template_columns(value) if key == "question_template" else [value]
        changes[key] = getattr(data, key) if all(any(row.has(name) for row in rows) for name in names) else None
    changes = {key: new for key, new in changes.items() if f"data.{key}" not in flags}
    return replace(data, whole_problems=True, **changes)


def template_columns(template: str) -> list[str]:
    return [part[2] for part in _TEMPLATE_PART.finditer(template) if part[2]]


def _fill_template(row: Row, template: str, choices: Sequence[str]) -> Question:
    messages: list[Message] = []

    def fill(part: re.Match[str]) -> str:
        if not (name := part[2]):
            return part[1][0] if part[1] else "\n"
        if choices and columns.normalize_name(name) in map(columns.normalize_name, columns.CHOICES):
            return with_choices("", choices).lstrip()
        if read_conversation(row, name):
            messages.extend((question := _from_column(row, name)).messages)
            return question.text
        return as_text(row.get(name)) or ""

    text = _TEMPLATE_PART.sub(fill, template).strip()
    if not any(as_text(row.get(name)) for name in template_columns(template)):
        raise InputError(f"{row.where}: the columns of data.question_template are empty. Fill in or delete the row.")
    return Question(text, None, tuple(messages))


def _from_column(row: Row, name: str) -> Question:
    value, earlier, reply = row.get(f"{name}.stem", name), [], None  # ARC's own files have a stem
    if conversation := read_conversation(row, name):
        if conversation[-1].role == "assistant" and name != "prompt":
            reply = conversation.pop().content
        if not conversation or conversation[-1].role != "user":
            raise InputError(
                f"{row.where}: the messages in {name!r} do not end with the user's. Remove those after the question."
            )
        *earlier, last = conversation
        value = last.content
    if isinstance(value, dict | list):
        raise InputError(
            f"{row.where}: the question is a list or an object. Give it as plain text or as chat messages, or name "
            f"a part of it, as in --data.question_column {name}.text."
        )
    if (text := as_text(value)) is None:
        raise InputError(
            f"{row.where}: the row has no question. Fill it in, delete the row, or name its column with "
            f"--data.question_column or --data.question_template; the columns are: {column_names([row])}."
        )
    return Question(text, name, tuple(earlier), reply)


def _with_other_parts(row: Row, text: str, choices: Choices | None, whole: bool) -> str:
    if (body := as_text(row.get("body"))) and not text.startswith(body):  # SVAMP
        is_punctuated = body.rstrip("\"'”’)").endswith(tuple(".?!,:;"))
        text = f"{body} {text}" if is_punctuated else f"{body}. {text}"
    parts = [_lines(row, *columns.CONTEXT), text]
    if whole:
        names = row.present(_MORE_PARTS if choices else (*_MORE_PARTS, "choices", "options"))
        more = {name: part for name in names if len(re.findall(r"\w+", part := _lines(row, name))) > 2}
        before = [part for name, part in more.items() if name in columns.BEFORE]
        parts = [_lines(row, *columns.INSTRUCTION), *before, *parts, _input(row, text), *more.values()]
    return "\n".join(part for part in dict.fromkeys(parts) if part == text or part not in text)


def _input(row: Row, question: str) -> str:
    """What a question is to be applied to. An input that holds the question is a prompt that was made from it."""
    value = row.get("input")
    text = json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else as_text(value)
    return text if text and question not in text and not read_conversation(row, "input") else ""


def _lines(row: Row, *names: str) -> str:
    """A column's text, with a line for each item of a list. An object may hold the answer, and is left out."""
    items = value if isinstance(value := row.get(*names), list) else [value]
    if any(isinstance(item, dict | bool | int | float) for item in items):
        return ""
    return "\n".join(item if isinstance(item, str) else as_text(item) or "" for item in items).strip()


def _earlier_messages(row: Row, question: Question, whole: bool) -> tuple[Message, ...]:
    """Those in the question's column, in a chat prompt beside the plain question, or in columns of their own."""
    messages = question.messages
    match row.get("prompt"):
        case [_, *_, {"role": "user", "content": str(last)}] if not messages and last.strip() == question.text:
            messages = _from_column(row, "prompt").messages
    if whole and not messages:
        messages = tuple(read_history(row))
    has_system = any(message.role == "system" or not whole for message in messages)
    # One word, such as "metric", is a property of the problem.
    if not has_system and isinstance(system := row.get(*columns.SYSTEM), str) and len(system.split()) > 1:
        return (Message("system", system), *messages)
    return messages
