"""Finds the gold answer and the worked solution in a row's cells."""

import logging
import re
from collections.abc import Sequence

from stepward.data.readers.cells import as_text
from stepward.data.readers.row import Row
from stepward.verifiers.maths import extract_answer, last_boxed

logger = logging.getLogger(__name__)

_CALCULATOR_NOTE = re.compile(r"<<[^<>\n]*=[-\d.,/e ]*>>")
_CODE = re.compile(r"^(\t| {2,})\S|^```", re.MULTILINE)
_ANSWER_MARK = re.compile(r"####|\n(A|Answer):")  # counts on the last line only
_ANSWER_IN_WORDS = re.compile(r"\banswer\W{0,2}( is\b|\s*:)", re.IGNORECASE)
_BOX = re.compile(r"\\boxed|\\fbox")
_WITH_THOUSANDS = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_ACCOUNTING = re.compile(rf"\(({_NUMBER.pattern})\)|({_NUMBER.pattern})-")  # (12) and 12- are negative
# What R, pandas, databases and spreadsheets write for a missing value, and data sets' placeholders. "Na" is sodium.
_MISSING = re.compile(
    r"NA|N/A|n/a|n\.a\.|<NA>|NULL|nan|NaN|\\N|#(N/A|NV|(DIV/0|VALUE|WERT|REF|NUM|NULL)!|NAME\?)"
    r"|(?i:proof|not[ _]?found|no_answer|tbd|todo|\[invalid\]|see (the )?(solution|proof|above|below)\.?|\?{2,})"
)
_MONTH = "(Jan|Feb|Mar|Mär|Mrz|Apr|May|Mai|Jun|Jul|Aug|Sep|Oct|Okt|Nov|Dec|Dez)"
# A table has no null, and a spreadsheet saves the fraction 1/2 as 2-Jan. In JSON such text is meant.
_MISSING_IN_TABLE = re.compile(rf"None|null|[-–—]|\d\d?(-|\. ){_MONTH}|{_MONTH}-\d\d?")


def is_missing(row: Row, text: str | None) -> bool:
    """Whether a cell's text stands for a missing value, or for one that a spreadsheet has spoiled."""
    return bool(text and (_MISSING.fullmatch(text) or (row.from_table and _MISSING_IN_TABLE.fullmatch(text))))


def read_golds(rows: Sequence[Row], column: str) -> list[str | None]:
    """The gold answer in one column of each row."""
    return clean_golds(rows, [split_working(as_text(row.get(column)) or "")[0] for row in rows])


def clean_golds(rows: Sequence[Row], golds: Sequence[str | None]) -> list[str | None]:
    """Undo what spreadsheets and databases do to a column of answers."""
    cleaned, marks = list(golds), []
    has_numbers = any(_NUMBER.fullmatch(gold or "") for gold in golds)
    for index, (row, gold) in enumerate(zip(rows, golds, strict=True)):
        if is_missing(row, gold):
            cleaned[index] = None
            marks.append(f"{gold!r} at {row.where}")
        elif has_numbers and row.from_table and (negative := _ACCOUNTING.fullmatch(gold or "")):
            cleaned[index] = f"-{negative[1] or negative[2]}"
            logger.warning("%s: reading the answer %s as %s.", row.where, gold, cleaned[index])
    if marks:
        logger.warning(
            "Read as no answer, since each stands for a missing value or is a fraction that a spreadsheet made into "
            "a date: %s%s. Type any such fraction again, in a column formatted as Text.",
            "; ".join(marks[:10]),
            f"; and {len(marks) - 10} more" if marks[10:] else "",
        )
    return cleaned


def split_working(text: str) -> tuple[str | None, str | None]:
    """The answer and the working that leads to it. Text that marks no answer is all answer."""
    last_line = max(text.rfind("\n"), 0)
    if marks := list(_ANSWER_MARK.finditer(text, last_line)):
        working, answer = text[: marks[-1].start()], text[marks[-1].end() :].strip()
        if "\\boxed" not in answer:
            return _without_thousands(answer), _tidy(working)
    if box := _BOX.search(text):
        return as_text(last_boxed(text)), _tidy(text) if text[: box.start()].strip("$") else None
    if (words := _ANSWER_IN_WORDS.search(text, last_line)) and (stated := extract_answer(text[last_line:])):
        has_working = last_line or len(text[: words.start()].split()) > 2 or re.search(r"\d", text[: words.start()])
        return _without_thousands(stated), _tidy(text) if has_working else None
    return text or None, None


def split_solution(written: str) -> tuple[str | None, str | None]:
    """The same for a column of worked solutions, where prose that marks no answer is all working."""
    answer, working = split_working(text := as_text(written) or "")
    if working is None and len(text.split()) > 1:  # "42" alone is the answer
        return None if answer == text else answer, _tidy(written)
    return answer, working


def without_layout(working: str) -> str | None:
    """With no empty lines and no indentation."""
    return "\n".join(filter(None, map(str.strip, working.split("\n")))) or None


def _without_thousands(answer: str) -> str | None:
    return as_text(answer.replace(",", "") if _WITH_THOUSANDS.fullmatch(answer) else answer)


def _tidy(working: str) -> str | None:
    working = _CALCULATOR_NOTE.sub("", working)
    return working.rstrip().lstrip("\n") if _CODE.search(working) else without_layout(working)
