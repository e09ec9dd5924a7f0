"""The answer of a response that has no marker and no box: its last sentence, if that concludes."""

import re

from stepward.verifiers.maths.codes import DATE
from stepward.verifiers.maths.cues import OPENS_ALTERNATIVE, SENTENCE_END
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH, normalize
from stepward.verifiers.maths.quantities import read_quantity
from stepward.verifiers.maths.values import CHOICE, WORD, has_bold, stated_value

THEREFORE = re.compile(r"(?i)\W*(?:so|therefore|thus|hence|consequently|in (?:total|all|conclusion))\b")
_PLEASANTRY = re.compile(r"(?i)\b(?:hope|let me know|feel free|thank)|^\W*$")
_WORKING = re.compile(r"(?i)\W*(?:so,? )?(?:first|next|then|step|let|if|check|add|subtract|multiply|divide)\b")
_TALLY = re.compile(r"(?i)\b(?:left|remain\w*|total|altogether|in all|result)\b")
_VERDICT = re.compile(
    rf"(?:{THEREFORE.pattern.removeprefix('(?i)')}|the (?:statement|claim)\b)(?!.*(?:\b(?:not|if|whether|or)|n't)\b)"
    r"(?:(?:.* is|\W*) \W*(true|false|yes|no|(?:in)?valid)\W*|,? it is (true|false) that .*)",
    re.IGNORECASE,
)


def closing_sentence(text: str) -> str:
    return ["", *(s for s in SENTENCE_END.split(text[-MAX_ANSWER_LENGTH:]) if not _PLEASANTRY.search(s))][-1]


def concluded_value(text: str) -> str | None:
    """None where the response ends in one more line of working."""
    bare = re.sub(r"^```\w*\n|\n```$", "", text)
    if len(bare) <= MAX_ANSWER_LENGTH and "\n" not in bare:
        bare = normalize(bare)
        if read_quantity(bare) or (CHOICE.fullmatch(bare) and len(bare.split()) <= 3):
            return stated_value(bare)
    sentence = closing_sentence(text)
    is_open = sentence.endswith(("?", ":")) or _WORKING.match(sentence) or OPENS_ALTERNATIVE.match(sentence)
    if is_open or not (value := stated_value(sentence)):
        return None
    if verdict := _VERDICT.fullmatch(sentence):
        return verdict[1] or verdict[2]
    cue = THEREFORE.match(sentence)
    is_number = read_quantity(value) or DATE.fullmatch(value) or (re.search(r"\d", value) and not WORD.search(value))
    if has_bold(sentence):
        return value if is_number or (cue and len(value.split()) <= 3) else None
    if not is_number or not WORD.search(normalize(sentence[cue.end() if cue else 0 :])):
        return None
    repeats_result = re.search(rf"(?:=|>>) ?\$?{re.escape(value.split()[0])}(?![.,]?\d)", text[: text.rfind(sentence)])
    return value if cue or ("=" not in sentence and (repeats_result or _TALLY.search(sentence))) else None
