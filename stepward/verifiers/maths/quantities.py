"""Plain numbers with their units, read and compared exactly and without sympy."""

import re
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from stepward.verifiers.maths.number_words import SCALES
from stepward.verifiers.maths.units import UNIT, same_unit, unit_symbol

SUFFIX = rf"(?P<scale>(?i:(?: (?:{'|'.join(SCALES)})\b)*))(?P<unit>{UNIT})?"

_DECIMAL = r"(?:[1-9]\d{0,2}(?:[, ]\d{3})+|\d+|(?=\.\d))(?:\.\d+)?"
_QUANTITY = re.compile(
    rf"""(?P<sign>[-+]?)\ ?[€£¥₹]?\ ?(?:
        (?P<recurring>\d*\.\d*)\\(?:overline|bar)\{{(?P<period>\d+)\}}
      | (?P<decimal>{_DECIMAL})
        (?:(?:[eE]|(?P<times>\ ?(?:\\times|\\cdot|\*)\ ?10\^\{{))(?P<exponent>[-+]?\d{{1,3}})(?(times)\}}))?
      | (?:(?P<whole>\d+)(?:\ and\ |\ |(?=\\)))?
        (?P<fraction>{_DECIMAL}\ ?/\ ?-?{_DECIMAL}|\\frac\{{-?{_DECIMAL}\}}\{{-?{_DECIMAL}\}})
    )(?-x:{SUFFIX})""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Quantity:
    """A number as written."""

    value: Fraction
    unit: str = ""
    slack: Fraction = Fraction(0)  # how far the number meant may lie from a long decimal
    is_division: bool = False  # "84/12" or "4.5/1.8", which nobody would leave as a fraction

    def matches(self, other: "Quantity") -> bool:
        """Whether the values agree. A unit may be left out, but not changed."""
        if self.unit and other.unit:
            return same_unit(self.unit, other.unit) and self._near(other)
        for percentage, plain in (self, other), (other, self):
            if percentage.unit == "%":  # 25% is 0.25, or 25 without its sign; 0.4% is never 0.4
                share = Quantity(percentage.value / 100, slack=percentage.slack / 100)
                return share._near(plain) or (abs(plain.value) >= 1 and percentage._near(plain))
        return self._near(other)

    def _near(self, other: "Quantity") -> bool:
        return self.value == other.value or abs(self.value - other.value) < max(self.slack, other.slack)


@lru_cache(maxsize=4096)
def read_quantity(answer: str) -> Quantity | None:
    """The quantity that a normalized answer is from end to end, if it is one."""
    if not (match := _QUANTITY.fullmatch(answer)):
        return None
    factor = Fraction(10) ** int(match["exponent"] or 0)
    for word in match["scale"].casefold().split():
        factor *= SCALES.get(word, 1)
    is_division = False
    if match["recurring"]:
        period = Fraction(int(match["period"]), 10 ** len(match["period"]) - 1)
        places = len(match["recurring"].partition(".")[2])
        value, slack = Fraction(match["recurring"] + "0") + period / 10**places, Fraction(0)
    elif match["decimal"]:
        value, slack = _decimal(match["decimal"]), _slack(match["decimal"])
    else:
        top, bottom = map(_decimal, re.findall(rf"-?{_DECIMAL}", match["fraction"]))
        if bottom == 0:
            return None
        value, slack = int(match["whole"] or 0) + top / bottom, Fraction(0)
        is_division = value.denominator == 1 or "." in match["fraction"]
    sign = -1 if match["sign"] == "-" else 1
    return Quantity(sign * value * factor, unit_symbol(match["unit"] or ""), slack * factor, is_division)


def _decimal(digits: str) -> Fraction:
    return Fraction(digits.replace(",", "").replace(" ", ""))


def _slack(digits: str) -> Fraction:
    """From six places and four significant digits on, a decimal counts as rounded."""
    places = len(digits.partition(".")[2].rstrip("0"))
    if places < 6 or len(digits.replace(".", "").strip("0")) < 4:
        return Fraction(0)
    return max(Fraction(1, 10**places), _decimal(digits) / 10**14)  # the second is a float's own noise
