"""Finding the places where a response states an answer: markers, boxes and "The answer is"."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from stepward.verifiers.maths.boxes import BOX, read_group
from stepward.verifiers.maths.cues import DENIAL, SENTENCE_END, last_sentence
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH, normalize
from stepward.verifiers.maths.units import UNIT

MAX_STATEMENTS = 20  # of each kind, counted from the end

Kind = Literal["marker", "sentence", "box", "joined"]

_MARKER = re.compile(
    r"""(?im)(?<![a-z])(?:answer|correct (?:option|choice)|antwort|réponse|respuesta|ответ)[*_}"' ]{0,4}[:：=→]"""
    r"|答案[是为:：]{1,2}|<answer>|^[#* ]{0,8}(?:final )?answer[* ]{0,4}$"
    r"|(?<!#)####(?!#)(?! ?\**(?:step\b|\d+\. [a-z*]|[a-z][^\n]{0,200}\n\s?\S))|^(?-i:A:)(?![^\n]{0,200}\nB:)"
)
_ANSWER_IS = re.compile(
    r"(?i)\b(?:answer(?: to (?:the|this|your) \w+)?|(?:correct|right|best) (?:option|choice))\**"
    r" (?:is|would be|should be|must be|will be)\b"
    r"(?! (?:\w+ly )?(?:correct|right|wrong|incorrect|reasonable|consistent|verified)\b)"
)
_CHOICE_IS_RIGHT = re.compile(
    r"(?m)(?:^|(?<=[.:] ))(?i:(?:so|therefore|thus|hence),? )?\**(?i:option |choice )?[(*]{0,3}([A-H])[)*]{0,3}"
    r" is (?:the )?(?:correct|right|best|answer)(?: answer| option| choice)?(?=[.!]|$)"
    r"|(?:\bI (?:choose|pick)(?: option)?|\b(?:So|Therefore|Thus|Hence),? option) [(*]{0,3}([A-H])[)*]{0,3}(?=[.!]|$)"
)
# The words before "answer" that make it some other answer than the response's.
_OTHER_ANSWER = re.compile(
    r"(?i)\b(?:(?:check|verify|confirm|test)(?:ing)? (?:the|our|my|this)|wrong|incorrect|naive|previous|earlier)[* ]+$"
)
_BEFORE_BOX = re.compile(r".*\d.*?(?=,? or\b)|\W*(?:[\d.]+|[A-H])\$?(?=(?:[,;]| and)[ $]*$)")
_BEFORE_MARKER = re.compile(r".+?(?=,? or\b)|\W*(?:\S*\d\S*(?=(?: \w+){0,3} $)|(?!(?i:the|final|correct)\b)\w+(?= $))")
_LEAD_IN = re.compile(r"(?:\*\*(?=[:\s])|[:\s}]){0,20}")
_BLOCK = re.compile(r"\\\[.*?\\\]|\$\$.*?\$\$|```(?:[^\n`]*\n)?(?P<code>.*?)```", re.DOTALL)
_UNIT_AFTER_BOX = re.compile(rf"(?:\$|\\\))?(?:\\[,;!]| ?\\text\{{)?(?: ?\\(?=%))?({UNIT})(?![\w'-])")


@dataclass(frozen=True)
class Statement:
    text: str
    kind: Kind
    start: int  # of its marker
    end: int


def find_statements(text: str) -> list[Statement]:
    """The statements in order, without those that are denied. Of two that overlap, the later says it more exactly."""
    boxes = list(_boxes(text))
    choices = [Statement(c[1] or c[2], "sentence", *c.span()) for c in _CHOICE_IS_RIGHT.finditer(text)]
    marked = [*_introduced_by(_MARKER, "marker", text), *_introduced_by(_ANSWER_IS, "sentence", text)]
    marked = [s for s in marked + choices[-MAX_STATEMENTS:] if not any(b.start <= s.start < b.end for b in boxes)]
    statements: list[Statement] = []
    for statement in sorted(boxes + marked, key=lambda statement: statement.start):
        if statements and statement.start < statements[-1].end:
            statements += _part_before(statements.pop(), statement)
        statements.append(statement)
    return [s for s in statements if not DENIAL.search(last_sentence(text[: s.start]))]


def _part_before(outer: Statement, inner: Statement) -> list[Statement]:
    r"""The value that a statement gives before another begins inside it: "Answer: 3, \boxed{4}"."""
    start = outer.end - len(outer.text)
    part = (_BEFORE_BOX if inner.kind == "box" else _BEFORE_MARKER).match(outer.text[: max(0, inner.start - start)])
    return [replace(outer, text=part[0], end=start + part.end())] if part else []


def _introduced_by(marker: re.Pattern[str], kind: Kind, text: str) -> Iterator[Statement]:
    """The sentence, displayed formula or code block after each marker, on the same line or the next."""
    for found in list(marker.finditer(text))[-MAX_STATEMENTS:]:
        if _OTHER_ANSWER.search(text[max(0, found.start() - 30) : found.start()]):
            continue
        start = lead_in.end() if (lead_in := _LEAD_IN.match(text, found.end())) else found.end()
        rest = text[start : start + MAX_ANSWER_LENGTH + 1]
        block = _BLOCK.match(rest)
        sentence = block[0] if block else SENTENCE_END.split(rest, 1)[0]
        end = start + len(sentence)
        if block and block["code"]:
            sentence = "; ".join(block["code"].splitlines())
        if sentence.count("}") > sentence.count("{"):  # the marker stands inside \text{...} or a JSON object
            sentence = "".join(re.split(r"\}(?=[^{}]*$)", sentence))
        is_preamble = end + 1 < len(text) and len(sentence.split()) > 4 and not re.search(r"[\d\\]", sentence)
        if normalize(sentence) and not (is_preamble and re.match(r"(?i)to |let|we |first|here", sentence)):
            yield Statement(sentence.rstrip("!"), kind, found.start(), end)  # a factorial would be in a box or in $


def _boxes(text: str) -> Iterator[Statement]:
    """Each box that holds something, with the unit that follows it."""
    end = 0
    for box in list(BOX.finditer(text))[-MAX_STATEMENTS:]:
        if box.start() < end or not (group := read_group(text, box.end())) or not group.content:
            continue
        content, end = group.content, group.end
        if _MARKER.search(content[:MAX_ANSWER_LENGTH]):
            content = _MARKER.split(normalize(content[:MAX_ANSWER_LENGTH]))[-1]
        if content[-1:].isdigit() and (unit := _UNIT_AFTER_BOX.match(text, end)):
            content, end = content + unit[1], unit.end()
        yield Statement(content, "box", box.start(), end)
