"""The exact value of an expression. Python's parser gives the tree; nothing is run, and every size is bounded."""

import ast
import operator
from collections.abc import Sequence
from fractions import Fraction

from rewards.labellers.arithmetic.notation import Token

_MOST_TOKENS = 150
_MOST_DIGITS = 40
_MOST_BITS = 4096  # of a power
_AS_PYTHON = str.maketrans({"^": "**", "{": "(", "[": "(", "}": ")", "]": ")"})


def value(tokens: Sequence[Token]) -> Fraction | None:
    """None for anything but arithmetic on numbers."""
    if len(tokens) > _MOST_TOKENS or any(t.kind == "unknown" or len(t.text) > _MOST_DIGITS for t in tokens):
        return None
    numbers: dict[str, Fraction] = {}
    source = ""
    for token in tokens:
        text = token.text.translate(_AS_PYTHON)
        if token.kind == "number":
            numbers[text := f"n{len(numbers)}"] = number(token)
        is_product = text == "(" and (source[-1:].isdigit() or source.endswith(")"))
        source += f" * {text}" if is_product else f" {text}"
    try:
        return _evaluate(ast.parse(source.strip(), mode="eval").body, numbers)
    except (SyntaxError, ArithmeticError):
        return None


def number(token: Token) -> Fraction:
    return Fraction(token.text.rstrip(" %").replace(",", "")) / (100 if token.text.endswith("%") else 1)


def last_place(token: Token) -> Fraction:
    """What one in a number's last digit is worth."""
    return Fraction(1, 10 ** len(token.text.rstrip(" %").partition(".")[2])) / (100 if "%" in token.text else 1)


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator != 1 or abs(exponent) * max(map(int.bit_length, base.as_integer_ratio())) > _MOST_BITS:
        raise OverflowError
    return base**exponent.numerator


_OPERATIONS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: _power,
}


def _evaluate(node: ast.expr, numbers: dict[str, Fraction]) -> Fraction:
    match node:
        case ast.Name(name):
            return numbers[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand, numbers)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATIONS:
            return _OPERATIONS[type(sign)](_evaluate(left, numbers), _evaluate(right, numbers))
    raise SyntaxError
