"""`label.check_equations`: a false equation is a wrong step, whatever another labeller has said of it."""

from dataclasses import replace

from rewards.labellers.arithmetic import arithmetic_labels
from stepward.records import LabelledSolution

_FROM_FINAL_ANSWERS = ("outcome", "branch", "rollout")


def with_checked_equations(solution: LabelledSolution) -> LabelledSolution:
    """Labels from final answers only guess at the first error, so that guess gives way to a false equation."""
    checked = arithmetic_labels(solution)
    if (error := checked.first_error) is None:
        return solution
    labels = solution.labels
    if solution.labeller in _FROM_FINAL_ANSWERS:
        labels = tuple(label if at < error and label else None for at, label in enumerate(labels))
    pairs = zip(labels, checked.labels, strict=True)
    return replace(solution, labels=tuple(0.0 if equation == 0 else label for label, equation in pairs))
