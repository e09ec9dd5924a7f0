"""Dropping synthetic negatives that are right. Where a problem has many right answers, a changed one may pass."""

from collections.abc import Sequence

from rewards.labellers.files import gold_problems
from stepward.records import LabelledSolution
from stepward.run import Run
from stepward.verifiers import MATH


def without_passing(run: Run, negatives: Sequence[LabelledSolution]) -> list[LabelledSolution]:
    """The negatives that the run's verifier does not pass. A bare answer stays: it is a negative even if right."""
    if run.verifier is MATH and not any(problem.choices for problem in run.problems.train):  # they asked it already
        return list(negatives)
    problems = gold_problems(run, negatives)
    checkable = [s for s in negatives if s.made != "bare_answer" and s.question in problems]
    grades = run.verifier.grade([problems.get(s, problems[s.question]) for s in checkable], [s.text for s in checkable])
    passing = {solution for solution, grade in zip(checkable, grades, strict=True) if grade.is_correct}
    return [solution for solution in negatives if solution not in passing]
