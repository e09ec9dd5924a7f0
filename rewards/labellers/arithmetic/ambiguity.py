"""The ways in which an equation can look false and not be. Each turns a 0 into no label."""

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from rewards.labellers.arithmetic.notation import Formula, Token
from rewards.labellers.arithmetic.values import last_place, value

# Other kinds of arithmetic, a scale that may be named once for all, and equations that are written down to be refuted.
_NOT_AT_FACE_VALUE = re.compile(
    r"(?i)\b(?:[pb]?mod(?:ul\w+)?|remainders?|bases? ?[-$\\(]*\d+|binary|octal|hexadecimal|congruen\w+|contradict\w+"
    r"|thousands?|[mb]illions?|false|impossible|incorrect"
    r"|not (?:true|possible|correct|valid|equal|hold|work|satisf\w+|a solution))\b"
)
_ARITHMETIC_IN_WORDS = re.compile(
    r"plus|minus|times|twice|double[ds]?|triple[ds]?|thrice|half|halves|thirds?|quarters?|fourths?|fifths?|divided"
    r"|multiplied|squared|cubed|root|sqrt|than|dozens?|hundreds?|pi|log|ln|sin|cos|tan"
    r"|average|mean"
)
_MEASURES = [
    re.compile("|".join(f"({unit})s?" for unit in units.split()))
    for units in (
        "second|sec minute|min hour|hr day week month year decade",
        "inch|inche|in foot|feet|ft yard mile mm|millimeter cm|centimeter meter km|kilometer",
        "ounce|oz pound|lb ton mg gram kg|kilogram",
        "ml|milliliter liter teaspoon tablespoon cup pint quart gallon",
    )
]
_COINS = re.compile(r"cents?|penny|pennies|nickels?|dimes?|pairs?|am|pm")


def has_ambiguous_wording(step: str, formula: Formula) -> bool:
    """Whether words may carry a part of the calculation, as in "half of 6 + 4 = 5" or "2 feet + 6 inches = 30"."""
    words = [*formula.units, *formula.after[:2]]
    lead_in = [token.text.lower() for token in formula.before]
    return (
        bool(_NOT_AT_FACE_VALUE.search(step))
        or any(token.kind != "word" for token in formula.before)
        or (bool(lead_in) and formula.tokens[0].text == "-")
        or any(map(_ARITHMETIC_IN_WORDS.fullmatch, (*lead_in, *words)))
        or any(map(_COINS.fullmatch, formula.units))
        or any(len({unit.lastindex for unit in map(kind.fullmatch, words) if unit}) > 1 for kind in _MEASURES)
    )


def is_loose_notation(left: Sequence[Token], right: Sequence[Token], a: Fraction, b: Fraction) -> bool:
    """Whether a loose but common way of writing explains why the sides have the unequal values `a` and `b`."""
    numbers = [token for token in (*left, *right) if token.kind == "number"]
    signs = [token.text for token in left if token.kind == "operator"]
    percents = {"%" in token.text for token in left if token.kind == "number"}
    has_rounded_input = any(last_place(token) < Fraction(1, 10) for token in numbers[:-1])
    return (
        (len(right) == 1 and abs(a - b) < last_place(right[0]))  # 7 / 2 = 4 buses
        or (has_rounded_input and abs(a - b) <= abs(a) / 50)  # 0.33 * 9 = 3
        or any(abs(a * scale - b) <= abs(b) / 100 for scale in (100, Fraction(1, 100)))  # per cent, or cents
        or any(value(right[:end]) == a for end in range(1, len(right)))  # 3 + 4 = 7 * 2 = 14
        or (percents == {True, False} and bool({"+", "-"} & {*signs}))  # 50 - 10% = 45
        or (signs == ["/"] and 0 < a < 1 <= b)  # 1/4 = 5 pupils
        or ("/", "/") in pairwise(token.text for token in left if token.kind != "number")  # 6/1/2 = 12
    )
