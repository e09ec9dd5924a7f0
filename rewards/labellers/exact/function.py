"""Exact labels from a user's function."""

import reprlib
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from rewards.labellers.exact.judgement import Judgement
from stepward.errors import InputError
from stepward.records import Problem, Solution

StepFunction = Callable[[Problem, list[str]], Any]

KEY = "label.exact_function"


def judge_by_function(function: StepFunction, problem: Problem, solution: Solution, key: str) -> Judgement:
    """The function decides whether a solution is complete, through its label for the answer line."""
    outcome = None if solution.is_correct is None else float(solution.is_correct)
    if not solution.steps:
        return Judgement((), outcome, is_complete=False)
    try:
        returned = function(problem, list(solution.steps))
        is_list = isinstance(returned, Iterable) and not isinstance(returned, str | Mapping)
        labels = list(returned) if is_list else []
    except Exception as error:
        raise InputError(f"{key} raised {error!r} on problem {problem.id}. Mend the function.") from error
    if len(labels) != len(solution.steps) or not all(map(_is_label, labels)):
        raise InputError(
            f"{key} returned {reprlib.repr(labels or returned)} for the {len(solution.steps)} steps of a solution to "
            f"problem {problem.id}. Return a list of one label a step: True, False, a number from 0 to 1, or None."
        )
    return Judgement([None if label is None else float(label) for label in labels], outcome, is_complete=True)


def _is_label(value: object) -> bool:
    return value is None or (isinstance(value, Real | np.bool_) and 0 <= float(value) <= 1)
