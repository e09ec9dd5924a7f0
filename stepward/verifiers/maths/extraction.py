"""Deciding which of a response's statements is its final answer. Three rules decide it, in this order.

1. What a response adds once it has answered does not count (`remarks.py`).
2. A later statement replaces an earlier one, unless it only talks about it or is offered beside it.
3. The statement that is left earns nothing if the text after it takes it back or offers another value.
"""

import re
from dataclasses import replace

from stepward.errors import InputError
from stepward.verifiers.maths import cues
from stepward.verifiers.maths.conclusions import closing_sentence, concluded_value
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH, normalize
from stepward.verifiers.maths.quantities import read_quantity
from stepward.verifiers.maths.remarks import tidy, without_remarks
from stepward.verifiers.maths.statements import Statement, find_statements
from stepward.verifiers.maths.values import CHOICE, WORD, has_number, stated_value
from stepward.verifiers.maths.wording import read_wording

# Another value that leads up to a box. Mathematicians write "12 dozen, or \boxed{144}" for one value.
_OTHER_VALUE = re.compile(
    r"(?:^|[a-z:] )\$?(-?[\d.]+|[A-H])\$?(?:,? or (?:maybe|perhaps|possibly|it \w+ be)| or|, [\d.]+,)(?:[ $]|\\\()*$"
    r"|\b[Ee]ither \W*?(-?[\d.]+)\W*(?:\w+ )?or\W*$"
)
_CHECK = re.compile(r"(?i)\b(?:check|verif).*=\W*$")
_CONSEQUENCE = re.compile(r"(?i)\b(?:so|but|therefore|thus|hence|then|giv\w+|which|total|simply)\b|^\W*=\W*$")
_DESCRIPTION = re.compile(r"(?:in|not|an?|given|shown|close|[a-z]+ed|(?:less|more|greater|smaller) than|\w+ble) ")


def extract_answer(text: str, *, allow_or: bool = False) -> str | None:
    """The final answer that a response states. None if it states none, offers alternatives or takes it back.

    The last marker, box or "The answer is ..." stands. A concluding sentence counts where there is nothing else.
    With `allow_or`, for a question that has several solutions, "3 or 8" is a list and not a hedge.
    """
    if not isinstance(text, str):
        raise InputError(f"A response must be text, not {type(text).__name__}. Pass it as a string.")
    return read_answer(text, allow_or)[0]


def read_answer(text: str, allow_or: bool) -> tuple[str | None, str]:
    """The final answer, and the whole statement that gives it."""
    text = tidy(without_remarks(text))
    if not (statement := standing_statement(text)):
        return concluded_value(text), closing_sentence(text)
    value = _value(statement, allow_or)
    if value is None or _is_withdrawn(value, text[statement.end :]):
        return None, statement.text
    has_words = value != statement.text and re.search(r"\d", value) and WORD.search(statement.text)
    return read_wording(statement.text, value).phrase if has_words else value, statement.text


def standing_statement(text: str) -> Statement | None:
    """The statement that the others leave standing. Several that stand side by side are joined into one."""
    standing = None
    for statement in find_statements(text):
        lead = cues.last_sentence(text[: statement.start])
        if statement.kind == "box" and (other := _OTHER_VALUE.search(lead)):
            statement = _joined(other[1] or other[2], " or ", statement)
        if standing:
            standing = _after(standing, statement, text)
            continue
        is_second_thought = cues.OPENS_ALTERNATIVE.match(lead) or (statement.kind == "box" and cues.REMARK.search(lead))
        concluded = is_second_thought and concluded_value(text[: statement.start - len(lead)].rstrip())
        standing = _joined(concluded, " or ", statement) if concluded else statement
    return standing


def _is_withdrawn(value: str, after: str) -> bool:
    """Whether the text after a value takes it back, or offers another."""
    if not any(map(str.isalnum, after := after[:MAX_ANSWER_LENGTH])):
        return False
    return cues.is_retracted(after) or not all(_agree(value, other) for other in cues.offered_values(value, after))


def _after(first: Statement, second: Statement, text: str) -> Statement:
    """What stands when one statement follows another: the second, the first, or both as a list or as alternatives."""
    gap = text[first.end : second.start].removeprefix("</answer>")
    lead = cues.last_sentence(gap)
    sentence = lead + cues.SENTENCE_END.split(text[second.start :][:MAX_ANSWER_LENGTH], 1)[0]
    is_corrected = cues.CORRECTION.search(gap)
    if _agree(_value(first), _value(second)):
        return second
    if _ends_a_check(second, first, lead) or (not is_corrected and _describes(second, first)):
        return first
    if cues.ALTERNATIVE.search(lead):
        return _joined(first.text, " or ", second)
    if is_corrected:
        return second
    if cues.CONDITION.search(sentence) or cues.OPENS_ALTERNATIVE.match(gap):
        return _joined(first.text, " or ", second)
    are_boxes = {first.kind, second.kind} <= {"box", "joined"}
    in_one_sentence = (lead == gap if are_boxes else not cues.SENTENCE_END.search(gap)) and not _CONSEQUENCE.search(gap)
    if in_one_sentence or (are_boxes and not re.search(r"[a-zA-Z=]", gap)):
        return _joined(first.text, " or " if re.search(r"\bor\b", gap) else ", ", second)
    return second


def _joined(earlier: str, joint: str, statement: Statement) -> Statement:
    return replace(statement, text=f"{earlier}{joint}{statement.text}", kind="joined")


def _ends_a_check(statement: Statement, answer: Statement, lead: str) -> bool:
    r"""True for "Check: 18 / 2 = \boxed{9}", which starts from the answer. Working it out anew may correct it."""
    if statement.kind != "box" or not _CHECK.search(lead):
        return False
    return (value := _value(answer)) is None or re.split(", | ", value)[0] in lead


def _describes(statement: Statement, answer: Statement) -> bool:
    """True for a sentence about the answer, such as "The answer is in dollars"."""
    text = statement.text
    is_value = has_number(text) or "\\" in text or CHOICE.match(text)
    is_prose = not is_value and (has_number(answer.text) or (len(text.split()) > 2 and text[0].islower()))
    return statement.kind == "sentence" and bool(is_prose or _DESCRIPTION.match(text))


def _value(statement: Statement, allow_or: bool = False) -> str | None:
    """One box may always list its values with "or", as a gold answer does. It then matches only the whole list."""
    value = stated_value(statement.text)
    if value is None and (allow_or or statement.kind == "box"):
        options = normalize(statement.text).split(" or ")
        if len(options) > 1 and all(re.search(r"\d", option) and not WORD.search(option) for option in options):
            return " or ".join(options)
    return value


def _agree(a: str | None, b: str | None) -> bool:
    if a is None or b is None:
        return False
    if ("=" in a) != ("=" in b):  # only one has a name
        a, b = a.rpartition("=")[2], b.rpartition("=")[2]
    x, y = read_quantity(a := normalize(a)), read_quantity(b := normalize(b))
    return x.matches(y) if x and y else a.strip("()").casefold() == b.strip("()").casefold()
