"""Multiple choice: which option a response picks, by its letter or by its text."""

import re
from string import ascii_uppercase

from stepward.records import Problem
from stepward.verifiers.maths import same_answer
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH
from stepward.verifiers.maths.remarks import without_remarks
from stepward.verifiers.maths.statements import find_statements
from stepward.verifiers.text import final_answer, has_second_thoughts, same_text, without_markup

_LETTER = re.compile(r"(?i:option |choice )?[(\[]?([A-Za-z])[)\]]?")
# A letter within a sentence. A bare "A" or "I" is more often a word.
_NAMED = re.compile(
    r"\(([A-Z])\)|(?<![\w(])([A-Z])\)|\b(?i:option|choice) ([A-Z])\b"
    r"|(?:^|(?<=\())([A-Z])(?=$|[.:,;/]| ?[-–(]| (?:or|and|is|because)\b)"
    r"|(?:\b(?:or|and|is|maybe|perhaps|possibly|be|choose|pick)\b:? |[,/] ?)([A-Z])(?=[.,;!]|$| or\b)"
)
_SEVERAL = re.compile(r"\b[A-Z](?:\W|\b(?:and|or|to|through|also)\b){1,12}(?:(?![AI] [a-z])[A-Z]\b|[a-z]\W*$)")
# With □ for an option's text: "West □" and "□ dioxide" are something else.
_OTHER_THING = re.compile(
    r"(?i)\bor\b|(?:^|\b(?:is|are) )(?:the |an? )?"
    r"(?:(?!(?:the|an?|in|on|at|to|by|so|thus|hence|therefore|indeed|also|option|choose|is|\w+ly) )\w+ □|□ \w+)$"
)
_NUMBER = re.compile(r"\W*\d\S*(?: \S+)?")
_DENIAL = re.compile(
    r"(?i)\b(?:not|neither|never|except|anything but|cannot|isn't|can't|if|whether|wrong|incorrect)\b|\?"
)
_REASON = re.compile(r"(?i),? \b(?:because|since)\b|(?<=\w\w)\. (?!Or\b|Maybe\b|Perhaps\b)")
_PREMISE = re.compile(r'(?i)^.*, (?:so|therefore|thus|hence)\b|(?<=statement )["“\'].*["”\']')
_LISTED = re.compile(r"(?m)^\W*[A-Z](?:[).:] .*)?\n\W*[A-Z](?:[).:] .*)?\s*\Z")


def chosen_option(problem: Problem, reply: str, is_finished: bool = True) -> str | None:
    """The letter of the one option that a reply picks. None if it picks none, or several."""
    reply = without_remarks(reply)
    answer = final_answer(reply, is_finished and not _LISTED.search(reply[-2000:]))  # to list the options is no pick
    letter = None if answer is None else option_letter(problem, answer[:MAX_ANSWER_LENGTH])
    if letter is None and is_finished and not find_statements(reply):
        return _opening_option(problem, reply)
    return letter


def _opening_option(problem: Problem, reply: str) -> str | None:
    """A chat model may name an option on its first line, and then explain it."""
    first, _, rest = reply.strip().replace("**", "").partition("\n")
    for letter, text in zip(ascii_uppercase, problem.choices, strict=False):
        if any(same_text(first, form) for form in (letter, text, *(f"{letter}{mark} {text}" for mark in ")."))):
            lists_more = re.search(r"(?m)^\W{0,4}[A-Z](?:[).:](?!\w)|$)", rest)
            return None if lists_more or has_second_thoughts(first, rest) else letter
    return None


def same_option(answer: str, gold: str, problem: Problem) -> bool:
    return same_text(answer, option_letter(problem, gold) or gold)


def option_letter(problem: Problem, answer: str) -> str | None:
    """Where the problem lists no options, any letter is one, and an answer that names no letter stays as it is."""
    answer = without_markup(answer.replace("**", ""))
    options = dict(zip(ascii_uppercase, map(without_markup, problem.choices), strict=False))
    letters = set(options or ascii_uppercase)
    alone = _LETTER.fullmatch(answer)
    if alone and alone[1].upper() in letters and not (answer.islower() and answer in options.values()):
        return alone[1].upper()
    if letter := _by_text(answer, options):
        return letter
    opening = re.match(r"(?s)\(?([A-Z])[).:] *(.+)", answer)
    if opening and _by_text(without_markup(opening[2]), options) == opening[1]:
        return opening[1]  # the option's text may hold any words, "not" too
    if (label := re.match(r"\(?([A-Z])\)", answer)) and label[1] not in letters:
        return None  # an option that the response has made up
    claim, *reason = _REASON.split(answer, 1)
    if reason and (has_second_thoughts(claim, reason[0]) or _by_text(reason[0].partition(". ")[0], options)):
        return None
    claim = _PREMISE.sub("", claim)
    named = {"".join(groups) for groups in _NAMED.findall(claim)} & letters
    return _option_in_sentence(claim, named, options) if named or options else answer


def _by_text(answer: str, options: dict[str, str]) -> str | None:
    """Letter case counts where it tells two options apart."""
    exact = [letter for letter, text in options.items() if text == answer]
    found = exact[:1] or [letter for letter, text in options.items() if same_text(answer, text)]
    return found[0] if len(found) == 1 else None


def _option_in_sentence(claim: str, named: set[str], options: dict[str, str]) -> str | None:
    """The one option that a claim gives by its letter, its text or its value. "black cat" does not also give "cat"."""
    texts = "|".join(map(re.escape, sorted(filter(None, options.values()), key=len, reverse=True))) or "(?!)"
    parts = re.split(rf"(?i)(?<![\w.,/-])({texts})(?!\w|[.,/]\d)", claim)
    quoted, rest = {letter for part in parts[1::2] if (letter := _by_text(part, options))}, "□".join(parts[::2])
    numeric = {letter for letter, text in options.items() if re.search(r"\d", text) and re.search(r"\d", claim)}
    equal = {letter for letter in numeric if same_answer(claim, options[letter])}
    if _DENIAL.search(rest) or (_SEVERAL.search(rest) if named else not equal and _OTHER_THING.search(rest)):
        return None
    # "2 + 5" and "5 million" quote the option "5", and are not it.
    picked = named | {letter for letter in quoted if named or letter in equal or not _NUMBER.fullmatch(options[letter])}
    picked = picked if picked & equal else picked | equal
    return picked.pop() if len(picked) == 1 else None
