"""Labels as verdicts, so that those of different labellers mean the same."""

from dataclasses import replace

from stepward.records import LabelledSolution


def hardened(solution: LabelledSolution) -> LabelledSolution:
    """The solution with labels of 0 and 1 only.

    A rollout label is a chance of success, which on a hard problem is below a half after right steps too.
    Such a step counts as wrong only if no continuation succeeded.
    """

    def verdict(label: float | None) -> float | None:
        return None if label is None else float(label > 0 if solution.labeller == "rollout" else label >= 0.5)

    return replace(solution, labels=tuple(map(verdict, solution.labels)), outcome_label=verdict(solution.outcome_label))


def until_first_error(solution: LabelledSolution) -> LabelledSolution:
    """Without the labels after the first error, where labellers differ on whether to charge it again."""
    if (error := solution.first_error) is None:
        return solution
    return replace(solution, labels=tuple(label if at <= error else None for at, label in enumerate(solution.labels)))
