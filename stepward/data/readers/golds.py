"""Decides which of a row's cells hold the gold answer and the worked solution, and which a model's wrong attempt."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from stepward.config import DataConfig
from stepward.data.readers import columns
from stepward.data.readers.answers import is_missing, split_solution, split_working, without_layout
from stepward.data.readers.cells import as_text, as_verdict
from stepward.data.readers.choices import is_letter
from stepward.data.readers.conversations import read_conversation
from stepward.data.readers.questions import Question
from stepward.data.readers.row import Row
from stepward.errors import InputError
from stepward.verifiers.maths import extract_answer, same_answer

# A group for each kind of plain answer. Two of different kinds, such as "B" and "Paris", may mean the same.
_PLAIN = re.compile(r"(?i)(-?(?:\d+(?:[./]\d+)?|\\d?frac\{\d+\}\{\d+\}))|([a-z])|(yes|no)|(true|false)|([a-z]{3,})")
_WRONG = re.compile("(?i)wrong|incorrect")  # in a column of any name
_BELOW_HALF = re.compile(r"0\.[0-4]\d*|-[\d.]+")


class Gold(NamedTuple):
    answer: str | None
    solution: str | None
    column: str | None
    solution_column: str | None


def label_is_verdict(rows: Sequence[Row]) -> bool:
    """Whether the column `label` says right or wrong. It may instead hold a topic, or number two kinds of answer."""
    pairs = {(label, as_text(row.get("answer"))) for row in rows if (label := as_text(row.get("label")))}
    return len(pairs) >= min(3, len(rows)) and all(as_verdict(label) is not None for label, _ in pairs)


def read_gold(row: Row, question: Question, data: DataConfig, by_label: bool) -> Gold:
    """`by_label` is the file's `label_is_verdict`."""
    attempt = question.reply or as_text(row.get(row.first_filled(columns.ATTEMPT) or ""))
    is_wrong = _is_marked_wrong(row, question, attempt, by_label)
    if named := data.answer_column:
        column = row.first_filled((f"{named}.ground_truth", named))  # verl's reward_model
    else:
        column = _gold_column(row, question, attempt, is_wrong, data)
    answer, working = split_working(as_text(_cell(row, column)) or "")

    solution_column = row.first_filled(columns.SOLUTION)
    written = _cell(row, solution_column) if solution_column else question.reply or _completion(row, answer, data)
    text = written if isinstance(written, str) else as_text(written) or ""
    concluded, solution = split_solution("" if is_missing(row, text.strip()) else text)
    if is_wrong and (not solution_column or _may_state(attempt, concluded or "")):
        concluded = solution = None
    solution = solution or working
    if not data.whole_problems:
        solution = without_layout(re.sub(r"<<[^<>\n]*>>", "", solution or ""))  # as such a run fingerprinted it
    elif answer and concluded and _contradicts(answer, concluded, question):
        is_in_doubt = solution_column and not named and column in columns.ANY_ANSWER
        return Gold(None if is_in_doubt else answer, None, column, solution_column)
    return Gold(answer if named else answer or concluded, solution, column, solution_column)


def _contradicts(answer: str, concluded: str, question: Question) -> bool:
    x, y = _PLAIN.fullmatch(answer), _PLAIN.fullmatch(concluded)
    may_be_index = question.choices and answer.isdecimal()
    return bool(x and y and x.lastindex == y.lastindex and not may_be_index and not _agree([answer, concluded]))


def _is_marked_wrong(row: Row, question: Question, attempt: str | None, by_label: bool) -> bool:
    for name in row.present(columns.VERDICT):
        names_option = question.choices and name in columns.RIGHT_CHOICE and not row.first_filled(columns.GOLD)
        if names_option or (name == "label" and not attempt and (question.choices or not by_label)):
            continue
        if isinstance(value := row.parsed(name), list):  # on steps, on a list of answers, or else on other samples
            has_list = any(isinstance(row.parsed(other), list) for other in columns.ANY_ANSWER + columns.SOLUTION)
            is_wrong = (has_list or (attempt and name == "labels")) and False in map(as_verdict, value)
        else:
            is_doubtful = _BELOW_HALF.fullmatch(as_text(value) or "") or (name == "is_correct" and value is None)
            is_wrong = as_verdict(value) is False or bool(attempt and is_doubtful)
        if is_wrong:
            return True
    words = [value for value in row.fields.values() if isinstance(value, str) and _WRONG.fullmatch(value)]
    if words and not question.choices and row.get(*columns.GOLD) not in words:
        return True
    is_flagged = as_verdict(row.get("is_wrong", "is_incorrect", "has_error")) or row.get("wrong", "incorrect") is True
    return is_flagged or (as_text(row.get("mistake_index")) or "").isdigit()


def _gold_column(row: Row, question: Question, attempt: str | None, is_wrong: bool, data: DataConfig) -> str | None:
    """Logs call a model's answer `answer` too. So where columns disagree, only a gold by its name is taken."""
    usual = row.present(columns.GOLD if data.whole_problems else columns.ANSWER)
    options = {name: text for name in row.present(columns.RIGHT_CHOICE) if (text := as_text(row.get(name)))}
    if not (texts := {name: text for name in usual if (text := as_text(_cell(row, name)))}):
        letters = [name for name, text in options.items() if name != "label" and is_letter(text)]
        return next(iter(options if question.choices else letters), None)
    if question.choices:
        texts |= {name: text for name, text in options.items() if is_letter(text) and as_verdict(text) is None}
    if len(texts) == 1 and not is_wrong:
        return next(iter(texts))
    answers = {name: split_working(text)[0] or "" for name, text in texts.items()}
    attempted = [name for name in answers if name in columns.ANY_ANSWER and _may_state(attempt, answers[name])]
    answers = {name: answer for name, answer in answers.items() if not (is_wrong and name in attempted)}
    rivals = [name for name, answer in answers.items() if name != "answers" and len(answer.split()) < 7]  # no prose
    if "target" in rivals and not attempt and re.search(rf"\b{re.escape(answers['target'])}\b", question.text):
        rivals.remove("target")  # in tasks such as Countdown it is part of the question
    if ":" in data.verifier or not rivals:  # a user's verifier gives the columns its own meaning
        return next(iter(answers), None)
    unsure = attempted if attempt and attempted else (*columns.ANY_ANSWER, "target")
    for names in (rivals, [name for name in rivals if name not in unsure]):
        if names and _agree([answers[name] for name in names]):
            return names[0]
    found = " and ".join(f"{name!r} has {answers[name][:40]!r}" for name in rivals)
    raise InputError(f"{row.where}: the answers disagree: {found}. Name the gold's column with --data.answer_column.")


def _cell(row: Row, column: str | None) -> Any:
    """A column's value. A list of samples, unlike one of roots or of steps, counts only if they all agree."""
    if column is None or not isinstance(items := row.parsed(column), list):
        return column and row.get(column)
    texts = [as_text(item) or "" for item in items]
    answers = [split_working(text)[0] or "" for text in texts]
    if len(set(texts) - set(answers)) > 1 or (column == "answers" and len(set(texts)) < len(texts)):
        return texts[0] if _agree(answers) else None
    return row.get(column)


def _completion(row: Row, gold: str | None, data: DataConfig) -> Any:
    """TRL's completion, or Alpaca's output. As plain text beside a gold answer, it is a model's attempt."""
    if messages := read_conversation(row, "completion"):
        return messages[-1].content
    is_alpaca = data.whole_problems and row.has("instruction")
    return None if gold else _cell(row, "output" if is_alpaca and row.has("output") else "completion")


def _may_state(attempt: str | None, answer: str) -> bool:
    """False only if the attempt clearly gives another answer."""
    stated = extract_answer(attempt or "")
    return stated is None or is_letter(stated) != is_letter(answer) or _agree([answer, stated])


def _agree(answers: Sequence[str]) -> bool:
    return all(other == answers[0] or same_answer(other, answers[0]) for other in answers[1:])
