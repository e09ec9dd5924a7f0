"""Branch labels: the samples of a problem form a tree, and a wrong one is blamed where it leaves the right ones."""

from collections.abc import Sequence
from itertools import takewhile

from rewards.labellers.outcome import last_label, verdict
from stepward.records import LabelledSolution, Solution


def branch_labels(solutions: Sequence[Solution]) -> list[LabelledSolution]:
    """1 for as long as a right solution has the same steps, 0 on the next step, and None after it."""
    right = {(s.question, s.steps[:end]) for s in solutions if s.is_correct for end in range(len(s.steps) + 1)}

    def labels(solution: Solution) -> list[float | None]:
        prefixes = ((solution.question, solution.steps[:end]) for end in range(len(solution.steps) + 1))
        shared = len(list(takewhile(right.__contains__, prefixes))) - 1  # -1 if the problem was never solved
        found: list[float | None] = [1.0 if at < shared else None for at in range(len(solution.steps))]
        if 0 <= shared < len(found):
            found[shared] = last_label(solution) if shared == len(found) - 1 else verdict(solution)
        return found

    return [solution.labelled(labels(solution), verdict(solution), "branch") for solution in solutions]
