"""Dropping what a response adds once it has answered: remarks, end tokens, and questions of its own."""

import re
from itertools import islice

from stepward.verifiers.maths.conclusions import THEREFORE, concluded_value
from stepward.verifiers.maths.cues import CORRECTION, REMARK, SENTENCE_END, is_retracted
from stepward.verifiers.maths.statements import Statement, find_statements
from stepward.verifiers.maths.values import WORD

MAX_RESPONSE_LENGTH = 20_000  # only the end of a longer response is read
MAX_ENDS = 6  # of each kind of place where a response may have ended
MAX_CLAUSES = 30  # that may be remarks, counted from the end

_SPECIAL_TOKEN = re.compile(
    r"</?s>|<(?i:eos|pad|\w{1,9}_of_\w{1,9})>|<[|｜]?[^<>\s]{1,40}[|｜]>|\[(?:/?INST|EOS|end of text)\]"
)
_NEXT_TURN = re.compile(
    rf"(?m){_SPECIAL_TOKEN.pattern}|\bQuestion:|^[#*\[ ]{{0,8}}"
    r"(?i:(?:new |next |another )?(?:q|question|problem|exercise|example|task|user|human|instruction|问题))"
    r" ?#?\d{0,4}\**(?:[:：.\]]|\r?$)"
)
_QUESTION = re.compile(
    r"(?m)^(?!.{0,400}\b(?:I|we|you)\b)(?:.{0,400}?\b(?i:how|what|which|who)\b.{0,200}\?"
    r"|(?:Solve|Find|Compute|Calculate|Evaluate|Simplify|Determine) )"
)
_FINISHED = re.compile(r"\d ?[-+*/×÷] ?[\d.]+ ?= ?[\d.,]+$|^[\w ]{1,30}$")  # a calculation, or a bare word
_CLAUSE_END = re.compile(rf"{SENTENCE_END.pattern}|[,;] (?=but\b|though\b)| (?=\((?:[a-z]+ ){{2}})")
_DISPLAY = re.compile(r"(?s)(?<![.!?])\s*\n(?:\\\[.{0,400}?\\\]|\$\$.{0,400}?\$\$|\$?\\boxed[^\n]*)")


def without_remarks(text: str) -> str:
    """The response's own answer to its own question. Its spacing is kept."""
    return _SPECIAL_TOKEN.sub("\n", _drop_remarks(text[: _end_of_turn(text)][-MAX_RESPONSE_LENGTH:]))


def tidy(text: str) -> str:
    """Single spaces, and no blank lines."""
    lines = _SPECIAL_TOKEN.sub("\n", text[-MAX_RESPONSE_LENGTH:]).replace("’", "'").replace("~~~", "```").splitlines()
    return "\n".join(filter(None, (" ".join(line.split()) for line in lines)))


def _end_of_turn(text: str) -> int:
    """Where the first end token, heading or question stands that follows an answer and does not correct it."""
    turns = [turn.start() for turn in islice(_NEXT_TURN.finditer(text), MAX_ENDS)]
    for end in sorted({*turns, *_unheaded_questions(text)}):
        before, line = text[:end][-MAX_RESPONSE_LENGTH:], text[end : end + 400].lstrip().partition("\n")[0]
        if before.count("```") % 2 or CORRECTION.search(line):
            continue
        statements, tidied = find_statements(before), tidy(before)
        if end in turns and (statements or concluded_value(tidied) or _FINISHED.search(tidied[-80:])):
            return end
        if statements and not _goes_on(before, statements[-1]):
            return end
    return len(text)


def _goes_on(before: str, statement: Statement) -> bool:
    """Whether a question carries on a correction, or the working that a marker opens. A blank line ends either."""
    after = before[statement.end :]
    if statement.kind == "marker" and len(WORD.findall(statement.text)) > 1 and "\n\n" not in after:
        return True
    is_open = not re.search(r"\d", after) and not is_retracted(after)  # as "Wait." is
    return bool(CORRECTION.search(after if is_open else after.rpartition("\n\n")[2]))


def _unheaded_questions(text: str) -> list[int]:
    """The questions after the first answer. In a solution that asks itself questions, only a new paragraph counts."""
    if not (answer := re.search(r"(?i)answer(?:\W{0,2}[:>]| is)|#### ?[-$\d]|\\boxed", text)):
        return []
    found = [question.start() for question in islice(_QUESTION.finditer(text, answer.end()), MAX_ENDS)]
    asks_itself = found and _QUESTION.search(text, 0, answer.start())
    return [start for start in found if not asks_itself or text.endswith("\n\n", 0, start)]


def _drop_remarks(text: str) -> str:
    starts = [gap.end() for gap in _CLAUSE_END.finditer(text)][-MAX_CLAUSES:]
    for start in reversed(starts):
        if not (remark := _remark_at(text, start)):
            continue
        before = tidy(text[:start])
        # A sentence that concludes, or has a box, weighs as much as a conclusion before it.
        is_weaker = not (THEREFORE.match(remark) or "\\boxed" in remark)
        if find_statements(before) or (is_weaker and concluded_value(before)):
            text = text[:start] + text[start + len(remark) :]
    return text


def _remark_at(text: str, start: int) -> str | None:
    """The rest of the sentence, with the formula that it announces, if it is a remark and opens with no correction."""
    sentence = SENTENCE_END.split(text[start : start + 400], 1)[0]
    if not REMARK.search(sentence) or CORRECTION.search(re.split(r"\d|answer|boxed|, but", sentence)[0]):
        return None
    return sentence + (display[0] if (display := _DISPLAY.match(text, start + len(sentence))) else "")
