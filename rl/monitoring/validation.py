"""What is measured of the starting policy and of each checkpoint, on the validation problems."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from math import comb
from statistics import fmean
from typing import Any

from rewards.labellers.exact import ExactLabeller
from rl.masked import AllReduce, no_reduce
from rl.monitoring.metrics import means_over_processes
from stepward.records import Problem, Solution
from stepward.utils.metric_names import VALIDATION_ACCURACY, VALIDATION_PROOFS, start_name

_GUESSABLE = 0.1  # the chance that one problem's answer is right for another


def validation_metrics(problems: Sequence[Problem], solutions: Sequence[Solution]) -> dict[str, float]:
    """The accuracy, and the accuracy and the steps on the longer half of the problems."""
    if not problems:
        return {}
    long = list(compress(solutions, in_longer_half(problem_lengths(problems))))
    return {
        VALIDATION_ACCURACY: fmean(bool(solution.is_correct) for solution in solutions),
        "validation/long_accuracy": fmean(bool(solution.is_correct) for solution in long),
        "validation/long_steps": fmean(len(solution.steps) for solution in long),
        "validation/long_problems": len(long),
    }


def best_metric(problems: Sequence[Problem], first_row: Mapping[str, Any]) -> str:
    """What chooses the best checkpoint: valid proofs, where they were measured and answers can be guessed."""
    answers = Counter(problem.answer for problem in problems if problem.answer is not None)
    pairs, equal_pairs = comb(answers.total(), 2), sum(comb(count, 2) for count in answers.values())
    is_guessable = equal_pairs > _GUESSABLE * pairs
    return VALIDATION_PROOFS if is_guessable and start_name(VALIDATION_PROOFS) in first_row else VALIDATION_ACCURACY


def is_at_least_as_good(row: Mapping[str, Any], other: Mapping[str, Any], metric: str) -> bool:
    """Compares the metric, and then the accuracy. It is True if either row has no validation."""
    names = metric, VALIDATION_ACCURACY
    return [row.get(name, 1) for name in names] >= [other.get(name, 0) for name in names]


def start_row(first_row: Mapping[str, Any]) -> dict[str, float]:
    """The starting policy's validation, under the names of a checkpoint's."""
    names = VALIDATION_ACCURACY, VALIDATION_PROOFS
    return {name: first_row[start_name(name)] for name in names if start_name(name) in first_row}


def proof_verdicts(solutions: Sequence[Solution], exact: ExactLabeller) -> list[float]:
    """For the problems that accuracy counts. Empty unless all have an exact labeller, so that the two compare."""
    verdicts = [exact.is_valid_proof(solution) for solution in solutions if solution.is_correct is not None]
    return [] if None in verdicts else [float(bool(verdict)) for verdict in verdicts]


def proof_metrics(
    solutions: Sequence[Solution], exact: ExactLabeller, all_reduce: AllReduce = no_reduce
) -> dict[str, float]:
    """The share of valid proofs over all processes, where there is an exact labeller."""
    return means_over_processes({"valid_proofs": proof_verdicts(solutions, exact)}, all_reduce)


def problem_lengths(problems: Sequence[Problem]) -> list[int]:
    """The steps that each needs. Unless all say that, the length of the question stands in."""
    needed = [steps for problem in problems if (steps := problem.steps_needed)]
    return needed if len(needed) == len(problems) else [len(problem.question) for problem in problems]


def in_longer_half(lengths: Sequence[int]) -> list[bool]:
    """Equal lengths stay together, so the cut is the one that comes nearest to a half, and the higher one of two."""
    cuts = sorted(set(lengths), reverse=True)
    cut = min(cuts, key=lambda lowest: abs(sum(length >= lowest for length in lengths) - len(lengths) / 2))
    return [length >= cut for length in lengths]
