"""Outcome labels: each step takes the verifier's verdict on its solution's answer.

A solution is itself one rollout from each of its steps. So a PRM learns the same chance of success from these labels as
from soft rollout labels, with more noise and no sampling (Yu et al. 2023, arXiv:2311.09724).
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from stepward.records import LabelledSolution, Solution


def outcome_labels(solution: Solution) -> LabelledSolution:
    labels = [verdict(solution) for _ in solution.steps[:-1]] + [last_label(solution) for _ in solution.steps[-1:]]
    return solution.labelled(labels, verdict(solution), "outcome")


def without_unsolved(labelled: Sequence[LabelledSolution], solved: Collection[str] = ()) -> list[LabelledSolution]:
    """No step labels for a problem that is never solved, where failing says nothing of a step. Outcomes stay.

    `solved` has the questions that were solved by others than these solutions.
    """
    solved = {*solved, *(solution.question for solution in labelled if solution.is_correct)}
    return [s if s.question in solved else replace(s, labels=(None,) * len(s.steps)) for s in labelled]


def verdict(solution: Solution) -> float | None:
    return None if solution.is_correct is None else float(solution.is_correct)


def last_label(solution: Solution) -> float | None:
    return None if solution.truncated else verdict(solution)  # a step that was cut short is not known to be wrong
