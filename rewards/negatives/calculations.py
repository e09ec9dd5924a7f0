"""The numbers of a step, and the calculations among them, in symbols or in prose."""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import permutations

Operation = Callable[[Fraction, Fraction], Fraction]

# How each operation is written: first its plain symbol, and last its word.
SIGNS: dict[Operation, tuple[str, ...]] = {
    operator.add: ("+", "added to", "plus"),
    operator.sub: ("-", "−", "minus"),
    operator.mul: ("*", "x", "×", "·", r"\times", r"\cdot", "multiplied by", "times"),
    operator.truediv: ("/", "÷", r"\div", "divided by"),
}
NUMBERING = re.compile(r"\W*(?:step \d+|\d+[.)](?= ))|", re.IGNORECASE)

_OPERATIONS = {sign: operation for operation, signs in SIGNS.items() for sign in signs}
_SIGN = re.compile(rf"(?<![a-z])(?:{'|'.join(map(re.escape, _OPERATIONS))})(?![a-z])")
_NUMBER = re.compile(r"(?<![\d.,])(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,15})?(?![.,]?\d)")
_SYMBOL = re.compile(r"[+*×÷^%]|\d ?[-/−x] ?\d|\\[a-z]")
_MOST_OPERANDS = 12  # the latest numbers before a result


@dataclass(frozen=True)
class Number:
    value: Fraction
    start: int
    end: int


@dataclass(frozen=True)
class Calculation:
    a: Fraction
    operation: Operation
    b: Fraction
    result: Number
    sign: str | None  # as written, or None where the step gives the result alone


def numbers_in(step: str) -> list[Number]:
    """Without the step's own number, as in "Step 2:"."""
    start = len(step) - len(NUMBERING.sub("", step, count=1))
    return [Number(Fraction(found[0].replace(",", "")), *found.span()) for found in _NUMBER.finditer(step, start)]


def calculations_in(question: str, steps: Sequence[str]) -> list[list[Calculation]]:
    """Each step's true calculations. If none is written out, they are those that the numbers imply."""
    if any(written := [list(_written(step)) for step in steps]):
        return written
    return [list(_implied(step, [question, *steps[:index]])) for index, step in enumerate(steps)]


def with_sign(step: str, calculation: Calculation, sign: str) -> str:
    """Another sign wherever the step joins these operands, which may be twice, as in "3 + 4 = <<3+4=7>>7"."""
    for (a, old, b), _ in reversed(list(_operations_and_results(step))):
        if (a.value, _OPERATIONS[old[0]], b.value) == (calculation.a, calculation.operation, calculation.b):
            step = step[: old.start()] + sign + step[old.end() :]
    return step


def result_of(a: Fraction, operation: Operation, b: Fraction) -> Fraction | None:
    return None if operation is operator.truediv and not b else operation(a, b)


def _operations_and_results(step: str) -> Iterator[tuple[tuple[Number, re.Match[str], Number], Number | None]]:
    """Each two numbers with one sign between them, and the next number unless a sign comes first."""
    numbers = numbers_in(step)
    for a, b, result in zip(numbers, numbers[1:], [*numbers[2:], None], strict=False):
        if len(signs := list(_SIGN.finditer(step[: b.start], a.end))) == 1:
            yield (a, signs[0], b), result if result and not _SYMBOL.search(step, b.end, result.start) else None


def _written(step: str) -> Iterator[Calculation]:
    for (a, sign, b), result in _operations_and_results(step):
        if result and result_of(a.value, _OPERATIONS[sign[0]], b.value) == result.value:
            yield Calculation(a.value, _OPERATIONS[sign[0]], b.value, result, sign[0])


def _implied(step: str, earlier: Sequence[str]) -> Iterator[Calculation]:
    """New numbers that follow from earlier ones. A whole factor may go unsaid, as in "3 feet are 36 inches"."""
    known = [number.value for text in earlier for number in numbers_in(text)]
    for number in [] if _SYMBOL.search(step) else numbers_in(step):
        if number.value and number.value not in known:
            operands = [value for value in dict.fromkeys(reversed(known)) if value not in (0, 1)][:_MOST_OPERANDS]
            factors = [(a, max(number.value / a, a / number.value)) for a in operands]
            pairs = [*permutations(operands, 2), *((a, factor) for a, factor in factors if factor.denominator == 1)]
            ways = (Calculation(a, operation, b, number, None) for a, b in pairs for operation in SIGNS)
            if found := next((way for way in ways if way.operation(way.a, way.b) == number.value), None):
                yield found
        known.append(number.value)
