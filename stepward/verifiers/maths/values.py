"""Reducing a statement ("Tom has 9 * 2 = 18 apples left") to the value it gives ("18")."""

import re
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

from stepward.verifiers.maths.codes import DATE
from stepward.verifiers.maths.cues import DENIAL, IS_WRONG, OR
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH, normalize
from stepward.verifiers.maths.number_words import spell_in_digits
from stepward.verifiers.maths.quantities import SUFFIX, read_quantity

CHOICE = re.compile(
    r"(?:(?i:option|choice) )?[(\[]?(?P<letter>[A-H])(?:[)\]]|(?:[.:,]| -(?! [A-Z]\b))(?= )| (?=\(.)|$)"
    r"(?:(?: |(?<= ))(?!.*\b[A-H](?:[)\].:]|$))(?P<value>.+))?"  # its text, unless that names a second choice
)
_MATH_WORDS = r"(?:arc)?(?:sin|cos|tan|cot|sec|csc|log|exp|mod)h?\b(?! *$)|squared|cubed|factorial|sqrt"
_TWO_LETTERS = r"(?i:a[nst]|b[ey]|do|go|[hmw]e|i[fnst]|my|no|o[fnr]|s[oq]|to|up)"
_SHORT_WORDS = rf"{_TWO_LETTERS}|(?i:m[rs])|[km][A-Z]|[aAI](?= [a-z]{{2}})"
# A word of prose, as opposed to a LaTeX command, a function or a short product such as "xy".
WORD = re.compile(rf"(?<![\w\\{{'])(?!{_MATH_WORDS})(?:[^\W\d_]{{3,}}|{_SHORT_WORDS})(?:['-][a-z]+)*\b")
# A symbol, and not a word: "Co", "NaCl", "AaBb", the "M" of "5 M".
_SYMBOL = re.compile(
    rf"\b((?!{_TWO_LETTERS}|(?i:[ap]m))[A-Za-z]{{2}}|\w*(?:[a-z][A-Z]|\B[A-Z][a-z])\w*|\d+ ?[A-Za-z])\b"
)

_SUFFIX = re.compile(SUFFIX)
_BOLD = re.compile(r"(?<![\w)])\*\*(?!Step\b)([^*]*[^*:])\*\*(?!:)")
# A number or an operator beside bold text, which is then one of a list or part of a calculation.
_BEFORE_PART = re.compile(r"(?:\d[,;]?(?: and| to)?|[\d)] ?[-+*/^×÷]) ?$")
_AFTER_PART = re.compile(r"(?:[,;]? (?:and |to )?|,| ?[-+*/^×÷=] ?)\$?\d")
# A reason, or a remark or the working in brackets.
_REASON = re.compile(
    r"(?i)(?<=\S),? \(?(?:because|since|which|as|not|i\.e|rounded)\b"
    r"| \((?!but )(?=(?:[a-z]-)?[a-z]{3})|(?<=\w) \([\d. ]+[a-z ]*(?:(?:[-+*/]|\\times|\\div)[\d. ]+[a-z ]*)+\)$"
)
_ONLY_DATE = re.compile(rf"(?P<lead>\D*?)(?P<date>{DATE.pattern})(?! [a-z])\D*")  # "In May 18 people came" has none
# "Cara is the shortest" gives the name, where "The shortest is Cara" gives the end.
_NAMED = re.compile(r"(?!(?:It|He|She|Th\w{1,3}|Answer) )([A-Z]\w*(?: [A-Z]\w+)?) (?:is|was) the ")
_VARIABLE = re.compile(r"(?<![a-zA-Z\\'])[a-zA-Z](?![a-zA-Z])")
_SOLUTION = re.compile(r"(?:\\?\{.*(?:\\mid|[|:]) ?)?(?:\S+ ?(?:[<>]|\\[lg]e) ?)?[-\d. ]*[a-z] ?(?:[=<>]|\\[lg]e)")
# The words before a number that make it a circumstance ("after 3 days") or deny it ("not 3").
_CIRCUMSTANCE = re.compile(
    r"(?i)\b(?:the|these|all|each|every|per|in|on|after|for|with|over|among|step|day"
    r"|(?:cost|price|weight) of|to (?!be |about |around |\w+ly )\w+) $"
)
_DENIAL = re.compile(
    rf"{DENIAL.pattern}|\b(?:than|between|over|under|above|below|twice|double|minus|negative|root|times) $"
    r"|\b(?:half|third|quarter|root|square|cube|reciprocal|inverse|negative|multiple|log\w*|\w*sine) of $"
    r"|^(?:at least|at most|up to) $"
)
# The words after a number that make it another number.
_MODIFIER = re.compile(
    r"(?i)[ ,(-]+(?:(?:hundred|thousand|[mb]illion|dozen)(?:s|ths?)|(?:four|fif|six|seven|eigh|nin|ten)th(?:s|$)|halves"
    r"|thirds|lakhs?|crores?|bn|mln|mil|(?:grand|squared|cubed|negative)$|factorial|repeating|recurring|below zero|bce"
    r"|plus|minus|to the (?:\w+ )?power|at (?:most|least)|and (?:an? [\w ]+$|up|more|above|over|below|under)|over \d+$"
    r"|(?:\w+ )?(?:than|of|by|times) [a-z]$|(?:to |from )?last$"
    r"|[mb]il+i?(?:[oóõ][ne]|ard)\w*|mio|mrd|bil|tsd|thou|tausend|(?:per |pro)?mille)\b"
)


def stated_value(statement: str) -> str | None:
    """The value that a statement gives, or its own words if it has no single one. None if it hedges."""
    if len(statement) > MAX_ANSWER_LENGTH:
        return None
    text = normalize(statement)
    if read_quantity(text) or (CHOICE.fullmatch(text) and not OR.search(text) and ", " not in text):
        return text
    if _offers_alternatives(options := [option.strip() for option in OR.split(text)]):
        return _reconcile(options)
    if "=" in text and _equates_two_numbers(text):
        return None
    if (bold := _singled_out(statement)) and (has_number(bold) or not has_number(text)):
        text = bold
    return _value(text) or None


def fold_case(text: str) -> str:
    """Words in lower case, and symbols as they are."""
    return "".join(part if index % 2 else part.casefold() for index, part in enumerate(_SYMBOL.split(text)))


def has_bold(sentence: str) -> bool:
    """Whether one phrase, other than a heading, is set in bold."""
    return len(_BOLD.findall(sentence)) == 1


def _singled_out(statement: str) -> str | None:
    if not has_bold(statement):
        return None
    before, bold, after = _BOLD.split(statement)
    is_part = _BEFORE_PART.search(before) or _AFTER_PART.match(after)
    return None if is_part or _DENIAL.search(before) or IS_WRONG.match(after) else normalize(bold)


def has_number(text: str) -> bool:
    """Whether the text has a number, in digits or in words."""
    return bool(re.search(r"\d", spell_in_digits(text)))


def _offers_alternatives(options: list[str]) -> bool:
    """False where "or" merely joins nouns, as in "18 like tea or coffee"."""
    numeric = sum(map(has_number, options))
    vague = any(re.match(r"(?:more|less|fewer|so|not$)\b", option) for option in options[1:])
    return len(options) > 1 and (numeric != 1 or vague)


def _equates_two_numbers(text: str) -> bool:
    """True for "17 = 18", which is no calculation. A number may be rounded, or converted from another unit."""
    noun = found[0] if (found := re.search(r"(?: [a-z]{3,})+$", text)) else ""  # as in "17 = 18 apples"
    sides = [side.strip() for side in text.split("=")]
    numbers = [(s, number) for s in sides if (number := read_quantity(s) or read_quantity(s.removesuffix(noun)))]
    for (_, first), (written, second) in pairwise(numbers):
        if decimal := re.fullmatch(r"-?[\d,]*\.?(\d*)(?:[%°]| [a-z ]+)?", written):
            second = replace(second, slack=Fraction(1, 10 ** len(decimal[1])))
        if first.unit in ("", second.unit) and not first.matches(second):
            return True
    return False


def _reconcile(options: list[str]) -> str | None:
    """Keep an "or" that hedges nothing: the roots "x = 1 or x = 2", or one value twice, "3/4 or 0.75"."""
    if all(_SOLUTION.match(option) for option in options):
        return (" or " if re.search(r"[<>]|\\[lg]e", "".join(options)) else ", ").join(options)
    values = [_value(option if option.count("(") >= option.count(")") else option[:-1]) for option in options]
    first, *others = map(read_quantity, values)
    return values[0] if first and all(other and first.matches(other) for other in others) else None


def _value(text: str) -> str:
    claim = _REASON.split(text)[0]
    stands_alone = claim and not claim.endswith(" is") and not IS_WRONG.match(text, len(claim))
    if stands_alone and (has_number(claim) or not WORD.search(claim, 4)):
        text = claim
    if verdict := re.match(r"(?i)(yes|no|true|false)(?:[,!](?! (?:yes|no|true|false)\W*$)|$)", text):
        return verdict[1]
    digit = None if re.search(r"(?i)negative|^minus", text) else re.search(r"\d", text)
    start = digit.start() if digit else 0  # in "One of them has 5" the word is no second value
    text = text[:start] + spell_in_digits(text[start:])
    if not WORD.search(text) or read_quantity(text):
        return _result(text)
    if not re.search(r"[\d\\]", text):
        if named := _NAMED.match(text):
            return named[1]
        return re.sub(r"^(?!.*\bnot\b).* (?:is|are) (?:an? |the )?", "", text).rstrip("!")
    return _only_formula(text) or text


def _result(formula: str) -> str:
    """The end of a calculation ("9 * 2 = 18"). Equations in a variable, and lists of them, stay whole."""
    *working, result = formula.split("=")
    is_calculation = working and ", " not in working[-1] and not _VARIABLE.search(working[-1])
    is_reversed = working and read_quantity(working[0].strip()) and not read_quantity(result.strip())  # "18 = 9 * 2"
    return result.strip() if is_calculation and not is_reversed else formula


def _only_formula(sentence: str) -> str | None:
    """The one number or formula among a sentence's words, circumstances aside."""
    before, equals, after = sentence.rpartition("=")
    if equals and not re.search(r"\b[a-z]\b[^a-z]*$", before):
        sentence = after
    date = _ONLY_DATE.fullmatch(sentence)
    found = [(date["lead"], date["date"])] if date else _formulas(sentence)
    if len(found) > 1 and all(lead.strip(" ,") == "and" for lead, _ in found[1:]):
        return None if _DENIAL.search(found[0][0]) else ", ".join(formula for _, formula in found)
    if len(found) > 1:
        found = [(lead, formula) for lead, formula in found if not _CIRCUMSTANCE.search(lead)]
    if len(found) != 1:
        return None
    [(lead, formula)] = found
    dangling = re.search(r"^[+*/^]|[-+*/^]$", formula)
    rest = sentence.rpartition(formula)[2]
    is_changed = _DENIAL.search(lead) or IS_WRONG.match(rest) or _MODIFIER.match(rest)
    return None if dangling or is_changed else _result(formula)


def _formulas(sentence: str) -> list[tuple[str, str]]:
    """Each run of mathematics in a sentence, with its unit, and the words that lead up to it."""
    gaps = [0, *(edge for word in WORD.finditer(sentence) for edge in word.span()), len(sentence)]
    found, previous_end = [], 0
    for start, end in zip(gaps[::2], gaps[1::2], strict=True):
        start = max(start, previous_end)
        formula = re.sub(r"^[ ,:;)]+|^[-.] |[ ,:;(.!-]+$", "", sentence[start:end])
        if re.search(r"\d|\\", formula) and not re.fullmatch(r"\d+(?:st|nd|rd|th)", formula):
            start = sentence.index(formula, start)
            suffix = _SUFFIX.match(sentence, start + len(formula))
            end = suffix.end() if suffix else end
            found.append((sentence[previous_end:start], sentence[start:end]))
            previous_end = end
    return found
