"""Right solutions with one operation exchanged. Their sums hold, so only the question shows that they are wrong."""

import random
import re
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction

from rewards.negatives.calculations import (
    SIGNS,
    Calculation,
    Operation,
    calculations_in,
    numbers_in,
    result_of,
    with_sign,
)
from rewards.negatives.wrong_steps import has_right_answer
from stepward.records import LabelledSolution, Solution
from stepward.verifiers.maths import extract_answer, same_answer

_PLACES = 2  # a result with more decimals would give the row away, as a negative one would
_USUAL = 0.02  # where a smaller share of the right answers has decimals, no synthetic one does
_UNUSED = 1e-6  # the weight of an operation that no right solution uses, which so comes last
_BY_SUCCESS = ("outcome", "rollout")  # their labels stay 0 after an error, where the others judge each step anew

Calculations = list[list[Calculation]]  # of each step


def wrong_operation_negatives(solutions: Sequence[Solution], count: int, seed: int) -> list[LabelledSolution]:
    """Up to `count` distinct ones. They favour the operations and the signs that right solutions use most."""
    if not count:
        return []
    rng = random.Random(seed)
    sound = {(s.question, s.steps): s for s in solutions if _is_sound(s)}.values()
    right = {s: calculations_in(s.question, s.steps) for s in sound}
    allows_decimals = sum(map(_has_decimals, right)) >= _USUAL * len(right)
    places = [(s, index, old) for s, steps in right.items() for index, step in enumerate(steps) for old in step]
    uses, sign_uses = Counter(old.operation for *_, old in places), Counter(old.sign for *_, old in places)
    symbols = {
        new: max((s for s in signs if not _is_word(s)), key=sign_uses.__getitem__) for new, signs in SIGNS.items()
    }
    changes = [(s, index, old, new) for s, index, old in places for new in SIGNS if new is not old.operation]
    changes.sort(key=lambda change: rng.expovariate(uses[change[3]] or _UNUSED))  # a weighted shuffle
    synthetic: dict[tuple[str, str], LabelledSolution] = {}
    for solution, index, old, new in changes:
        if len(synthetic) == count:
            break
        if not (steps := _with_results_carried_on(solution, right[solution], index, old, new)):
            continue
        steps[index] = with_sign(steps[index], old, SIGNS[new][-1] if _is_word(old.sign or "") else symbols[new])
        if (negative := _negative(solution, steps, index)) and (allows_decimals or not _has_decimals(negative)):
            synthetic[negative.question, negative.text] = negative
    return list(synthetic.values())


def _with_results_carried_on(
    solution: Solution, calculations: Calculations, index: int, exchanged: Calculation, operation: Operation
) -> list[str] | None:
    """The steps, with the numbers that another operation leads to. None unless all of them are plain."""
    steps, changed = list(solution.steps[:index]), dict[Fraction, Fraction]()
    for step, of_step in zip(solution.steps[index:], calculations[index:], strict=True):
        by_result, text, done = {calculation.result: calculation for calculation in of_step}, "", 0
        for number in numbers_in(step):
            if old := by_result.get(number):
                a, b = changed.get(old.a, old.a), changed.get(old.b, old.b)
                result = result_of(a, operation if old is exchanged else old.operation, b)
                if result is None or (result != number.value and not _is_plain(result)):
                    return None
                changed[number.value] = result
            if (value := changed.get(number.value, number.value)) != number.value:
                form = ",f" if "," in step[number.start : number.end] else "f"
                text += step[done : number.start] + format(Decimal(value.numerator) / value.denominator, form)
                done = number.end
        steps.append(text + step[done:])
    return steps


def _negative(source: Solution, steps: Sequence[str], index: int) -> LabelledSolution | None:
    """None unless the answer has become wrong."""
    answer = extract_answer(text := "\n".join(steps))
    if answer is None or same_answer(answer, str(source.answer)):
        return None
    synthetic = Solution(source.problem_id, source.question, text, tuple(steps), answer, None, False)
    wrong = range(index, len(steps) if getattr(source, "labeller", None) in _BY_SUCCESS else index + 1)
    labels = [0.0 if at in wrong else None for at in range(len(steps))]
    return synthetic.labelled(labels, 0.0, "made", "wrong_operation")


def _is_sound(solution: Solution) -> bool:
    """A right answer may have come by luck, and then another operation might mend a step."""
    has_error = isinstance(solution, LabelledSolution) and solution.first_error is not None
    return has_right_answer(solution) and not solution.truncated and not has_error


def _is_plain(value: Fraction) -> bool:
    return value >= 0 and (value * 10**_PLACES).denominator == 1


def _is_word(sign: str) -> bool:
    return sign[:2].isalpha() and len(sign) > 1


def _has_decimals(solution: Solution) -> bool:
    return bool(re.search(r"\.0*[1-9]", solution.answer or ""))
