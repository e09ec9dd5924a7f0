"""What is measured of the starting policy and of each checkpoint, on the validation problems."""

from collections.abc import Mapping, Sequence
from itertools import compress
from statistics import fmean
from typing import Any

from rewards.labellers.exact import ExactLabeller
from rl.masked import AllReduce, no_reduce
from rl.monitoring.metrics import means_over_processes
from stepward.records import Problem, Solution


def validation_metrics(problems: Sequence[Problem], solutions: Sequence[Solution]) -> dict[str, float]:
    """The accuracy, and the accuracy and the steps on the longer half of the problems."""
    if not problems:
        return {}
    long = list(compress(solutions, in_longer_half(problem_lengths(problems))))
    return {
        "validation/accuracy": fmean(bool(solution.is_correct) for solution in solutions),
        "validation/long_accuracy": fmean(bool(solution.is_correct) for solution in long),
        "validation/long_steps": fmean(len(solution.steps) for solution in long),
        "validation/long_problems": len(long),
    }


def is_worse_than_start(row: Mapping[str, Any], first_row: Mapping[str, Any]) -> bool:
    """Where answers can be guessed, chance may lower the accuracy of a policy that has more valid proofs."""
    proves_more = row.get("validation/valid_proofs", 0) > first_row.get("start/validation/valid_proofs", 1)
    return bool(row.get("validation/accuracy", 1) < first_row.get("validation/start", 0) and not proves_more)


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
