"""Labels that are computed, not estimated: for arithmetic chains, for deduction problems, and by a user's function."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Self

from rewards.labellers.exact.chains import judge_chain
from rewards.labellers.exact.function import KEY, StepFunction, judge_by_function
from rewards.labellers.exact.judgement import Judgement
from rewards.labellers.exact.logic import judge_proof
from stepward.data.generated.chains import Chain
from stepward.data.generated.logic.statements import parse_deduction
from stepward.data.repeats import question_key
from stepward.records import LabelledSolution, Problem, Solution
from stepward.run import Run
from stepward.utils.user_functions import load_function


class ExactLabeller:
    """The one place that knows which exact labeller, if any, judges a problem.

    A user's `function` judges them all, and is given the one of `problems` that a solution solves. Without one, a
    built-in labeller judges each question that it can read, wherever that came from.
    """

    def __init__(self, function: StepFunction | None = None, problems: Iterable[Problem] = (), key: str = KEY) -> None:
        self._key = key  # the setting that names the function
        self._function, self._by_id = function, {(problem.id, problem.full_question): problem for problem in problems}
        self._by_question = {
            question_key(text): p for p in self._by_id.values() for text in (p.question, p.full_question)
        }

    @classmethod
    def of(cls, run: Run) -> Self:
        if (function := load_function(run.config.label.exact_function, KEY)) is None:
            return cls()
        return cls(function, chain(run.problems.all, *run.problems.more_tests.values()))

    def judges(self, question: str) -> bool:
        return self._judge_for(question) is not None

    def label(self, solution: Solution) -> LabelledSolution | None:
        """None if no exact labeller judges the problem."""
        judge = self._judge_for(solution.question)
        return None if judge is None else _labelled(solution, judge(solution))

    def is_valid_proof(self, solution: Solution) -> bool | None:
        """Whether the answer is right, and reached by a whole proof whose every step is right. None as for `label`."""
        if (judge := self._judge_for(solution.question)) is None:
            return None
        labelled = _labelled(solution, judgement := judge(solution))
        return judgement.is_complete and labelled.outcome == 1 and all(map(labelled.verdict, labelled.labels))

    def _judge_for(self, question: str) -> Callable[[Solution], Judgement] | None:
        if self._function is not None:
            return partial(self._judge_by_function, self._function)
        if (arithmetic := Chain.parse(question)) is not None:
            return partial(judge_chain, arithmetic)
        if (deduction := parse_deduction(question)) is not None:
            return partial(judge_proof, deduction)
        return None

    def _judge_by_function(self, function: StepFunction, solution: Solution) -> Judgement:
        """A solution from a label file has an id of its own, and its problem may not be among the run's."""
        key = solution.problem_id, solution.question
        problem = self._by_id.get(key) or self._by_question.get(question_key(solution.question)) or Problem(*key)
        return judge_by_function(function, problem, solution, self._key)


BUILT_IN = ExactLabeller()


def exact_labels(solution: Solution) -> LabelledSolution:
    """The labels of a solution to an arithmetic chain or a deduction problem. Any other is a ValueError."""
    if (labelled := BUILT_IN.label(solution)) is None:
        raise ValueError(
            f"{solution.question!r} is no arithmetic chain or deduction problem, so it has no exact labels."
        )
    return labelled


def _labelled(solution: Solution, judgement: Judgement) -> LabelledSolution:
    return solution.labelled(judgement.labels, judgement.outcome, "exact")
