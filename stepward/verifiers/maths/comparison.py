"""Deciding whether two answers are the same, by the cheapest means that can tell.

They are the same only if all of both is understood. What is not understood, such as a code or a word, must match.
"""

import re
from functools import lru_cache
from itertools import accumulate

from stepward.errors import InputError
from stepward.verifiers.maths.codes import read_code
from stepward.verifiers.maths.copying import is_other_calculation, is_undone, keeps_its_form, lookalikes
from stepward.verifiers.maths.intervals import RELATION, VARIABLE, read_intervals
from stepward.verifiers.maths.notation import MAX_ANSWER_LENGTH, normalize
from stepward.verifiers.maths.quantities import Quantity, read_quantity
from stepward.verifiers.maths.symbolic import symbolically_equal
from stepward.verifiers.maths.units import MEASURE
from stepward.verifiers.maths.values import CHOICE, WORD, fold_case, stated_value
from stepward.verifiers.maths.wording import Wording, read_wording

_NAME = re.compile(
    r"""(?:^|(?<=,))\ ?(?:
        (?:\\angle\ )?\\?[a-zA-Z]+(?:_\{?\w+\}?)?                               # x, a_n
        (?:'+|\^\{?(?:T|\\top)\}?|(?<=[A-Zfgh])\^\{-1\})?(?:\(-?[\w, ]+\))?     # f'(x), A^T, f^{-1}(2)
      | \([a-z, ]+\) | d[a-z]/d[a-z] | \\frac\{d[a-z]\}\{d[a-z]\}
    )\ ?(?:=|\\in\b)\ ?""",
    re.VERBOSE,
)
_EQUATION = re.compile(r"(?<![<>])=|\\in\b")
_TUPLE = re.compile(r"([(\[])((?:[^()\[\]]|\([^(),]*\))*,(?:[^()\[\]]|\([^(),]*\))*)([)\]])")
_IN_BASE = re.compile(r"([0-9A-F]+)_\{?(\d+)\}?")
_BARE_CHOICE = re.compile(r"(?i)(?:option |choice )?[(\[]?[a-h][)\]]?")
_ASKS_FOR_ORDER = re.compile(r"(?i)\b(?:(?<!any )order\b|sort|arrange|rank|respective|\w+ea?st to|next \w+ term)")
# Digits side by side, a long word, or capitals that are hardly a product: "5 ft 3", "cats + dogs", "XI", "A-1-2".
_TEXT = re.compile(
    r":|(?<![\w^])\d+(?: ?[a-zA-Z]{1,3})? \d|(?<![\w\\{])(?!sqrt|arc|sinh|cosh|tanh)[^\W\d_]{4}"
    r"|\d [Rr]\d|^(?=.*(?:[A-Z]{2}|\w-.*-))[A-Z\d-]+$"
)
# "5 M" and "5 K" are 5 million and 5 thousand, unless the question is about molarity or temperature.
_MAY_BE_SCALE = re.compile(r"\d ?(?:MM|[KMG])\b")
_ASKS_FOR_UNIT = re.compile(r"\b(?:[KM]\b|(?i:kelvin|temperature|molar|concentration))")
_LOST_IN_PARSING = re.compile(r"['\"]|\\ldots|\\[A-Z]")
_E_NOTATION = re.compile(r"(?<=\d)[eE]([-+]?\d+)")


def same_answer(answer: str | None, gold: str, question: str | None = None) -> bool:
    """Whether an extracted answer gives the gold answer. None gives nothing, and neither does a copy of the question.

    The order matters: "24" gives "4 * 6", but "4 * 6" does not give "24". To compare two votes, ask both ways.
    """
    for name, text in ("gold answer", gold), ("answer", answer), ("question", question):
        if not isinstance(text, str) and (text is not None or text is gold):
            raise InputError(f"The {name} must be text, not {type(text).__name__}. Pass it as a string.")
    if answer is None or max(len(answer), len(gold)) > MAX_ANSWER_LENGTH:
        return False
    if answer.isdecimal() and gold.isdecimal() and "0" not in (answer[0], gold[0]):
        return int(answer) == int(gold)
    return _same(answer, gold) and (answer == gold or _suits(_read(answer)[0], _read(gold)[0], question or ""))


@lru_cache(maxsize=16_384)
def has_words(gold: str) -> bool:
    """Whether a gold answer has a unit or words besides its value, which all of a statement must then agree with."""
    wording = _wording(gold[:MAX_ANSWER_LENGTH])
    return bool(wording.label or wording.before or wording.after)


def lists_values(gold: str | None) -> bool:
    """Whether a gold answer is several values, as "3 or 8" and "3, 8" are, and the point "(3, 8)" is not."""
    value, quantity = _read((gold or "")[:MAX_ANSWER_LENGTH])
    return not quantity and ("," in value or r"\pm" in value) and not value.startswith(("(", "["))


def _suits(a: str, b: str, question: str) -> bool:
    """Whether an equal answer also does what the question asks: it is no copy, and a list is in the right order."""
    if _MAY_BE_SCALE.search(a) and not re.search(r"(?i)[kmg]", b) and not _ASKS_FOR_UNIT.search(question):
        return False
    if "," in b and _ASKS_FOR_ORDER.search(question) and _as_lists(a, b, in_order=True) is False:
        return False
    return not keeps_its_form(a, b, question) and not any(_same(a, formula) for formula in lookalikes(a, b, question))


@lru_cache(maxsize=16_384)
def _read(answer: str) -> tuple[str, Quantity | None]:
    value = answer if read_quantity(answer) else stated_value(answer) or normalize(answer)
    if " or " in value and not read_intervals(value):
        value = value.replace(" or ", ", ")  # a gold "1 or 2" asks for both
    return value, None if read_code(value) else read_quantity(value)


def _wording(answer: str) -> Wording:
    return read_wording(answer, _read(answer)[0])


def _same(answer: str, gold: str) -> bool:
    if has_words(gold) and not _wording(answer).gives(_wording(gold)):
        return False
    (a, a_quantity), (b, b_quantity) = _read(answer), _read(gold)
    if a_quantity and b_quantity:
        return a_quantity.matches(b_quantity) and not is_undone(a, a_quantity, b_quantity)
    if not a or not b or a == b:
        return bool(a and b)
    for rule in _as_choices, _as_intervals, _as_named, _as_tuples, _as_measures, _as_codes, _as_words, _as_lists:
        if (verdict := rule(a, b)) is not None:
            return verdict
    if sorted(_LOST_IN_PARSING.findall(a)) != sorted(_LOST_IN_PARSING.findall(b)):
        return False
    if is_undone(a, None, b_quantity) if b_quantity else not a_quantity and is_other_calculation(a, b):
        return False
    quantity = a_quantity or b_quantity
    a, b = (_E_NOTATION.sub(r" \\times 10^{\1}", s) for s in (a, b))
    return symbolically_equal(a, b, slack=float(quantity.slack) if quantity and quantity.slack < 1 else 0.0)


# Each rule gives its verdict, or None for a pair that is not of its kind.


def _as_choices(a: str, b: str) -> bool | None:
    """The choice "(B) 12" equals both "B" and "12"."""
    x, y = (CHOICE.fullmatch(s.upper() if _BARE_CHOICE.fullmatch(s) else s) for s in (a, b))
    if x and y:
        return x["letter"] == y["letter"] and (not (x["value"] and y["value"]) or _same(x["value"], y["value"]))
    if (choice := x or y) and choice["value"]:
        return _same(x["value"] if x else a, y["value"] if y else b)
    return None


def _as_intervals(a: str, b: str) -> bool | None:
    """The inequality "x < 7" equals "(-\\infty, 7)". One that is still to be solved equals neither."""
    xs, ys = read_intervals(a), read_intervals(b)
    if not xs or not ys:
        return False if ys and RELATION.search(b) else None
    if (
        all(RELATION.search(s) or _EQUATION.search(s) for s in (a, b))
        and VARIABLE.findall(a)[:1] != VARIABLE.findall(b)[:1]
    ):
        return False
    matches = [[_as_tuples(x, y) for y in ys] for x in xs]
    return all(map(any, matches)) and all(map(any, zip(*matches, strict=True)))


def _as_named(a: str, b: str) -> bool | None:
    """A name may be left out ("x = 5" and "5"), but an equation ("2x = 5") equals no bare value."""
    named = [s for s in (a, b) if _EQUATION.search(s)]
    if len(named) != 1:
        return None
    sides = _EQUATION.split(_NAME.sub("", named[0]))  # in "(x+1)^2 = x^2+2x+1" each side is the value
    if len({name.strip() for name in _NAME.findall(named[0])}) > 1:  # "x = 1, y = 2" is not "2, 1"
        return _as_lists(_NAME.sub("", a), _NAME.sub("", b), in_order=True) or False
    if named[0] != a:
        return all(_same(a, side) for side in sides)
    return any(_same(side, b) for side in sides) and all(_same(b, side) or _same(side, b) for side in sides)


def _as_tuples(a: str, b: str) -> bool | None:
    """Points and intervals agree in their brackets, and entry by entry."""
    if not (x := _TUPLE.fullmatch(a)) or not (y := _TUPLE.fullmatch(b)):
        return None
    xs, ys = re.split(" ?, ?", x[2]), re.split(" ?, ?", y[2])
    return x.group(1, 3) == y.group(1, 3) and len(xs) == len(ys) and all(map(_same, xs, ys))


def _as_measures(a: str, b: str) -> bool | None:
    """After a formula, as after a number, a unit may be left out. That it is not changed, the wording has told."""
    x, y = MEASURE.fullmatch(a), MEASURE.fullmatch(b)
    return _same(x[1] if x else a, y[1] if y else b) if x or y else None


def _as_codes(a: str, b: str) -> bool | None:
    """A date or a range is never worked out. The base of "52_8" may be left out, but not changed."""
    x, y = _IN_BASE.fullmatch(a), _IN_BASE.fullmatch(b)
    if x or y:
        return x.groups() == y.groups() if x and y else (x[1] if x else a) == (y[1] if y else b)
    return read_code(a) == read_code(b) if read_code(a) or read_code(b) else None


def _as_words(a: str, b: str) -> bool | None:
    """Words, clock times and ratios are compared as text. As algebra, "no" is "on", and "3 4" is 7."""
    if not any(_TEXT.search(s) or (WORD.search(s) and not re.search(r"[+^\\]", s)) for s in (a, b)):
        x, y = a.replace(" ", ""), b.replace(" ", "")
        return x == y if (x + y).isalpha() else None  # letters alone need not be a product
    x, y = (re.sub(r"^(?:an?|the) |(?<!\d)!|(?<!\d) | (?!\d)", "", fold_case(s)) for s in (a, b))
    return x == y


def _as_lists(a: str, b: str, in_order: bool = False) -> bool | None:
    """Each entry equals one of the other list. Those of "1, 2" and the point "(1, 2)" stand in the same order."""
    xs, ys = _entries(a), _entries(b)
    if len(xs) == len(ys) == 1 or r"\pm" in a + b:
        return None
    if 1 in (len(xs), len(ys)):
        xs, ys, in_order = _entries(a.strip("()")), _entries(b.strip("()")), True
    if len(xs) != len(ys) or in_order:
        return len(xs) == len(ys) and all(map(_same, xs, ys))
    for x in xs:
        if (match := next((y for y in ys if _same(x, y)), None)) is None:
            return False
        ys.remove(match)
    return True


def _entries(text: str) -> list[str]:
    """The parts between the commas that no bracket encloses, other than a set's, and that part no thousands."""
    text = re.sub(r"^\\?\{((?:(?!\\\{).)*?)\\?\}$", r"\1", text)
    depths = list(accumulate((char in "([{") - (char in ")]}") for char in text))
    separator = "[,;]" if re.search(r"\d,(?! |\d{3}(?!\d))", text) else r"[,;](?!(?<=\d,)\d{3})"
    cuts = [found.start() for found in re.finditer(separator, text) if not depths[found.start()]]
    return [text[start + 1 : end].strip() for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True)]
