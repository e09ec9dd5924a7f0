"""Reads a list of chat messages, as TRL's conversational formats and verl's prompts have it."""

import re
from typing import Any

from stepward.data.readers import columns
from stepward.data.readers.row import Row
from stepward.errors import InputError
from stepward.records import Message

_PRINTED = re.compile(r"""\s*\[\s*\{\s*['"](role|content|from|value)['"]\s*:""")
_ROLES = {role: role for role in ("system", "user", "assistant", "tool")}
_ROLES |= {"human": "user", "gpt": "assistant", "developer": "system"}
_PAIR = ["user", "assistant"]
_SIGNS = ("+", "-", "correct", "incorrect")
_FIRST_STEP = re.compile(r"(?i)step 1:|\?\s*\S")  # after the question, in the same message


def read_conversation(row: Row, column: str) -> list[Message] | None:
    """The messages in a column, or None if it holds something else."""
    value = row.get(column)
    if isinstance(value, str) and _PRINTED.match(value) and isinstance(value := row.parsed(column), str):
        raise InputError(
            f"{row.where}: the column {column!r} holds a list of messages that is cut short or badly quoted. "
            "Save the file as JSON Lines or Parquet."
        )
    if not (isinstance(value, list) and value and all(isinstance(item, dict) for item in value)):
        return None
    return [_message(item, f"{row.where}, {column!r}") for item in value]


def read_history(row: Row) -> list[Message]:
    """The earlier turns in a column of their own: as messages, or as pairs of a question and its reply."""
    name = row.first_filled(columns.HISTORY)
    if name and isinstance(pairs := row.parsed(name), list) and all(isinstance(pair, list) for pair in pairs):
        return [Message(role, str(text)) for pair in pairs for role, text in zip(_PAIR, pair, strict=False)]
    return (read_conversation(row, name) if name else None) or []


def rated_steps(row: Row) -> list[tuple[str, str]]:
    """The user's messages with their replies, if each reply only says whether a step is right. Else none."""
    name = row.first_filled(columns.CONVERSATION)
    turns = [turn for turn in (read_conversation(row, name) if name else None) or () if turn.role != "system"]
    pairs = [(step.content, sign.content.strip()) for step, sign in zip(turns[::2], turns[1::2], strict=False)]
    is_rated = all(sign.lower() in _SIGNS for _, sign in pairs) and [turn.role for turn in turns] == _PAIR * len(pairs)
    return pairs if is_rated and (pairs[1:] or (pairs and _FIRST_STEP.search(pairs[0][0]))) else []


def _message(item: dict[str, Any], where: str) -> Message:
    match item:
        case {"role": str(role), "content": content} | {"from": str(role), "value": content}:
            if (known := _ROLES.get(role.strip().lower())) is None:  # a chat template may drop it in silence
                raise InputError(f"{where}: {role[:40]!r} is no role. Use system, user, assistant or tool.")
            return Message(known, _text(content, where))
    raise InputError(f'{where}: a message needs a role and a content, as in {{"role": "user", "content": "..."}}.')


def _text(content: Any, where: str) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts):
            return "\n".join(_text(part, where) for part in parts)
    raise InputError(
        f"{where}: a message is null or holds something other than text, such as an image. Remove the row."
    )
