"""Answers that have the right value and have not done the work: arithmetic left undone, or the question itself."""

import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache
from math import isqrt

from stepward.verifiers.maths.notation import normalize
from stepward.verifiers.maths.quantities import Quantity
from stepward.verifiers.maths.units import UNIT
from stepward.verifiers.maths.values import WORD

MAX_QUESTION_LENGTH = 20_000

_NUMBER = r"-?(?:[\d.]+(?:/\d+)?|\\frac\{\d+\}\{\d+\})"
_SINGLE = (
    rf"(?:{_NUMBER}|\({_NUMBER}\))(?:\^\{{{_NUMBER}\}})?"  # a number, or its power
    rf"|\d* ?(?:\\sqrt(?:\[\d+\])?|\\log(?:_\{{?\d+\}}?)?) ?(?:[{{(]{_NUMBER}[}})]|\d+)"  # its root or logarithm
)
_VALUE = re.compile(rf"-? ?(?:{_SINGLE})")
_FRACTION = re.compile(rf"-? ?(?:\\frac\{{(?:{_SINGLE})\}}\{{(?:{_SINGLE})\}}|(?:{_SINGLE}) ?/ ?(?:{_SINGLE}))")
_RADICAND = re.compile(r"\\sqrt ?\{?(\d+)(?![\d+*/^ -])")
_ARITHMETIC = re.compile(r"\d[ ()]*(?:[-+*/]|\\times|\\cdot|\\div)[ (]*\d++(?!\\sqrt)")
_REWRITE = re.compile(r"(?:^|[.\n] ?|, |and )(?i:expand|factor(?:i[sz]e)?)\b")
_IRRATIONAL = re.compile(r"\\(?:sqrt|pi|ln|log|exp|(?:arc)?(?:sin|cos|tan))|\be\b|\^\{[^}]*[./]")

_BETWEEN_FORMULAS = re.compile(rf"{WORD.pattern}|[?;:]|[.,](?!\d)|[^\x00-\x7f°]")
_SYMBOL = re.compile(r"\d[\d,]*(?:\.\d+)?|\.\d+|\\[a-zA-Z]+|[^\s(){}\[\]*]")
_SPELLINGS = {r"\frac": "/", r"\div": "/", r"\times": "", r"\cdot": ""}


def is_undone(answer: str, quantity: Quantity | None, gold: Quantity) -> bool:
    """Whether an answer is still a calculation, where the gold answer is a plain number.

    A root, a single power, scientific notation and a fraction that is no whole number are values.
    """
    if quantity:
        return quantity.is_division and not gold.is_division
    if gold.slack and _IRRATIONAL.search(answer):  # the gold answer only rounds it
        return False
    if any(isqrt(int(n)) ** 2 != int(n) for n in _RADICAND.findall(answer)):  # an expression in irrational roots
        return bool(_ARITHMETIC.search(answer))
    return not (_VALUE.fullmatch(answer) or (gold.value.denominator > 1 and _FRACTION.fullmatch(answer)))


def is_other_calculation(answer: str, gold: str) -> bool:
    """Whether an answer is a calculation in plain numbers, and not the gold answer's: "3 * 8" is not "4 * 6"."""
    is_plain = not re.search(r"[a-zA-Z,]", re.sub(r"\\(?:times|cdot|div|frac)", "", answer))
    numbers, gold_numbers = (sorted(re.findall(r"[\d.]+", form)) for form in (answer, gold))
    return bool(is_plain and (_ARITHMETIC.search(answer) or re.search("[<>]", answer))) and numbers != gold_numbers


def keeps_its_form(answer: str, gold: str, question: str) -> bool:
    """Whether an answer has not been expanded, or not factored, where that is the task."""
    return bool(_REWRITE.search(question)) and len({"(" in form.rpartition("=")[2] for form in (answer, gold)}) == 2


def lookalikes(answer: str, gold: str, question: str) -> list[str]:
    """The question's expressions that are written with the answer's symbols, unless the gold answer is too."""
    formulas = _formulas(question)
    forms = [_symbols(form) for form in {answer, answer.rpartition("=")[2]}]
    if any(_symbols(form) in forms for form in (gold, gold.rpartition("=")[2])):
        return []
    if forms[0].total() == 1 and len(formulas) > 1:  # one number among others is no expression
        return []
    return [formula for formula in formulas if _symbols(formula) in forms]


@lru_cache(maxsize=4096)
def _formulas(question: str) -> tuple[str, ...]:
    """Each run of mathematics and each side of an equation, except options, as in "Is 2^10 or 10^3 larger?"."""
    text = normalize(question[-MAX_QUESTION_LENGTH:].replace("\n", " ; "))
    edges = [0, *(edge for gap in _BETWEEN_FORMULAS.finditer(text) for edge in gap.span()), len(text)]
    runs = [
        text[start:end].strip()
        for start, end in zip(edges[::2], edges[1::2], strict=True)
        if not (text.startswith("or ", end) or text.endswith(" or", 0, start))
    ]
    sides = (side.strip() for run in runs for side in (run, *run.split("=")))
    return tuple(dict.fromkeys(side for side in sides if re.search(r"[\d^+/\\(-]", side)))


def _symbols(formula: str) -> Counter[str | Decimal]:
    """What a formula is written with, whatever the order, the brackets, the unit and the notation."""
    symbols = (_SPELLINGS.get(s, s) for s in _SYMBOL.findall(re.sub(rf"(?<=\d){UNIT}$|[€£¥₹]", "", formula)))
    return Counter(Decimal(s.replace(",", "")) if s[-1].isdecimal() else s for s in symbols if s)
