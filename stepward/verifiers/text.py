"""Finding and comparing answers as plain text, for tasks whose answers need not be mathematics."""

import re

from stepward.verifiers.maths import cues, last_boxed
from stepward.verifiers.maths.boxes import BOX
from stepward.verifiers.maths.extraction import standing_statement
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH
from stepward.verifiers.maths.remarks import without_remarks
from stepward.verifiers.maths.values import fold_case

_MARKER = re.compile(
    r"(?im)\b(?:answer|(?:correct|right|best) (?:option|choice))\**"
    r"(?: ?[:：]| is\b(?! (?:correct|right|wrong|incorrect)\b)(?<!this answer is):?)(?:\*\*(?=\s))?"
    r"|^####(?= .*+\s*+\Z)|^[#* ]{0,8}(?:final )?answer[* ]{0,4}$"
)
_TAGGED = re.compile(r"(?is)<answer>((?:(?!<answer>).)*?)</answer>")
_CODE = re.compile(r"(?s)```[^\n`]*\n(.*?)```")
# An answer in words has no telltale form, so here the cue alone must show that another is offered.
_OFFERS = r"^\W*(?:or|alternatively|maybe|perhaps|otherwise|another (?:possib\w+|option|answer))\b"
_HEDGE = re.compile(rf"(?i){_OFFERS}\W+\w|\b(?:also|(?:it|answer) (?:could|might|may)) be\b|{cues.ALSO_POSSIBLE}")
_LEADS_TO_ANOTHER = re.compile(rf"(?i)(?:\bor(?: maybe)?|{_OFFERS}(?:\W+(?:the|answer|is))*)\W*$")
_IDLE_SPACE = re.compile(r"(?<!\w) | (?!\w)")
_HARMLESS = re.compile(r"(?i)\b(?:you|check|verify)\b")
_REST_OF_LIST = re.compile(r"[ $*]*(?:\w+ or\b|[,;/] ?(?:[A-Z]|\d+)\b(?! [a-z]))|\n[A-Z]\.?(?:\n|$)")
_WRAPPED = re.compile(
    r"(?s)(\*\*|[`\"'$])((?:(?!\1).)+)\1|\\\((.+)\\\)|\\\[(.+)\\\]|\\text(?:bf)?\{([^{}]+)\}|“([^“]+)”"
)


def final_answer(reply: str, is_finished: bool = True) -> str | None:
    """The answer that a reply states. A finished one that states none answers with its last code block or line.

    Remarks, hedges and further questions count as they do for the maths verifier.
    """
    reply = without_remarks(reply)
    if (stated := _stated(reply)) is not None or not is_finished:
        return _standing(reply, stated) if stated else None
    if blocks := _CODE.findall(reply):
        return blocks[-1].strip() or None
    *earlier, line = reply.strip().splitlines() or [""]
    return None if earlier and _HEDGE.search(line) else line.strip() or None


def has_second_thoughts(answer: str, after: str) -> bool:
    """Whether the text after an answer takes it back, or goes on to another one."""
    after = cues.REJECTED_OPTION.sub("", after[:MAX_ANSWER_LENGTH])
    repeated = rf"(?<!\w){re.escape(without_markup(answer))}(?!\w)"
    others = (s for s in cues.SENTENCE_END.split(after) if not re.search(repeated, s) and not _HARMLESS.search(s))
    is_hedged = _REST_OF_LIST.match(after) or any(_HEDGE.search(s) or cues.CORRECTION.search(s) for s in others)
    return cues.is_retracted(after) or bool(is_hedged)


def without_markup(answer: str) -> str:
    """Without a closing full stop, and without the quotes, bold or LaTeX delimiters around it."""
    answer = answer.replace("−", "-")
    while True:
        answer = answer.strip().removesuffix(".").strip() or answer.strip()
        if not (wrapped := _WRAPPED.fullmatch(answer)):
            return answer
        answer = wrapped[wrapped.lastindex or 0]


def same_text(answer: str, other: str) -> bool:
    """Whether two answers differ only in markup, the case of words, or spaces that part no words."""
    a, b = (" ".join(fold_case(without_markup(text)).split()) for text in (answer, other))
    return _IDLE_SPACE.sub("", a) == _IDLE_SPACE.sub("", b)


def _standing(reply: str, last: str) -> str | None:
    """The text of the statement that stands, unless it is one of several or is taken back."""
    if not (statement := standing_statement(reply)):
        return None if any(map(str.isalnum, last)) else last  # it is denied, or has only symbols
    overruled = [found.start() for kind in (_MARKER, BOX) if (found := kind.search(reply, statement.end))]
    until_overruled = reply[: min(overruled, default=None)]
    is_one_of_several = statement.kind == "joined" or _LEADS_TO_ANOTHER.search(
        cues.last_sentence(reply[: statement.start])
    )
    if is_one_of_several or not (answer := _stated(until_overruled)):
        return None
    end = max(statement.end, until_overruled.rfind(answer) + len(answer))
    return None if has_second_thoughts(answer, reply[end:]) else answer


def _stated(reply: str) -> str | None:
    """What stands in the last <answer> tags, or else after the last marker, or in a box that comes later than it."""
    if tagged := _TAGGED.findall(reply):
        return last_boxed(tagged[-1]) or tagged[-1].strip()
    if not (markers := list(_MARKER.finditer(reply))):
        return last_boxed(reply)
    marker = markers[-1]
    line, _, rest = reply[marker.end() :].partition("\n")
    if boxed := last_boxed(reply[marker.end() :]):
        return boxed
    if line.strip("* \r") and not line.lstrip().startswith("```"):
        # In "**Answer: Paris**" the bold began before the marker.
        return (re.sub(r"\*\*\.?\s*$", "", line) if line.count("**") == 1 else line).strip()
    block = _CODE.match(f"{line}\n{rest}".lstrip())
    return (block[1] if block else re.split(r"\n\s*\n", rest.strip())[0]).strip()  # a grid takes several lines
