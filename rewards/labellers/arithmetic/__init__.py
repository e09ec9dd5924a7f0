"""Labels from the equations that a step writes out. A right sum is no proof of a right step."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction

from rewards.labellers.arithmetic.ambiguity import has_ambiguous_wording, is_loose_notation
from rewards.labellers.arithmetic.notation import Formula, Token, formulas
from rewards.labellers.arithmetic.values import last_place, value
from stepward.records import LabelledSolution, Solution

_LONGEST_STEP = 4000  # characters
_CALCULATOR_NOTE = re.compile(r"<<([^<>\n]*)>>")


def arithmetic_labels(solution: Solution) -> LabelledSolution:
    labels = [check_step(step) for step in solution.steps]
    if solution.truncated and labels:
        labels[-1] = None  # its result may have lost digits
    return solution.labelled(labels, None, "arithmetic")


def check_step(step: str) -> float | None:
    """0 if an equation is plainly false, 1 if all that can be checked hold, and None if none can or one is in doubt."""
    if len(step) > _LONGEST_STEP:
        return None
    text = "\n".join([_CALCULATOR_NOTE.sub("", step), *_CALCULATOR_NOTE.findall(step)])
    verdicts = {verdict for formula in formulas(text) for verdict in _verdicts(step, formula)}
    return 0.0 if False in verdicts else 1.0 if verdicts == {True} else None


def _verdicts(step: str, formula: Formula) -> Iterator[bool | None]:
    """For each `a = b` of a chain with numbers alone on both sides: whether it holds, or None if that is in doubt."""
    cuts = [at for at, token in enumerate(formula.tokens) if token.kind == "equals"]
    for start, cut, end in zip([-1, *cuts], cuts, [*cuts[1:], None], strict=False):
        left = _balanced(formula.tokens[start + 1 : cut][::-1], opening=")]}")[::-1]
        right = _balanced(formula.tokens[cut + 1 : end], opening="([{")
        if sum(token.kind == "number" for token in left) < 2:  # a name, as in "week 2 = 3 * 5"
            continue
        if (a := value(left)) is None or (b := value(right)) is None:
            continue
        if _holds(a, b, right):
            yield True
        else:
            is_loose = formula.tokens[cut].text == "≈" or is_loose_notation(left, right, a, b)
            yield None if is_loose or has_ambiguous_wording(step, formula) else False


def _balanced(tokens: Sequence[Token], opening: str) -> Sequence[Token]:
    """The tokens up to a bracket that closes outside them: an equation may stand in brackets."""
    depth = 0
    for at, token in enumerate(tokens):
        if token.kind == "bracket" and (depth := depth + (1 if token.text in opening else -1)) < 0:
            is_part = at + 1 < len(tokens) and tokens[at + 1].kind == "operator"  # its other bracket was forgotten
            return () if is_part else tokens[:at]
    return tokens[:-1] if tokens and tokens[-1].text in opening else tokens  # 3 + 4 = 7 (in all)


def _holds(a: Fraction, b: Fraction, right: Sequence[Token]) -> bool:
    """A result with decimals may be rounded, and a percentage may follow `* 100`."""
    written = [token for token in right if token.kind != "bracket"]
    if len(written) != 1:
        return a == b
    slack = last_place(written[0]) / 2 if {".", "%"} & {*written[0].text} else 0
    return abs(a - b) <= slack or ("%" in written[0].text and abs(a / 100 - b) <= slack)
