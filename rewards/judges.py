"""A program in the PRM's place: a user's function, or the run's exact labeller."""

from collections.abc import Iterable, Sequence

from rewards.labellers.exact import ExactLabeller
from rewards.labellers.exact.detours import without_detours
from rewards.labellers.exact.function import KEY
from stepward.config import Config
from stepward.errors import InputError
from stepward.records import Problem, Solution
from stepward.utils.user_functions import load_function

_NO_OPINION = 0.5  # of a step whose label is None. It passes, and ranks below one that is known to be right


class StepJudge:
    """`name` is "exact" or `file.py:function`. A function is given the one of `problems` that has the question."""

    def __init__(self, name: str, config: Config, problems: Iterable[Problem]) -> None:
        is_exact = name == "exact"
        source, key = (config.label.exact_function, KEY) if is_exact else (name, "prm.trained")
        function = load_function(source, key)
        self._labeller = ExactLabeller(function, problems if function else (), key)
        self._rejects_detours = is_exact and config.label.reject_detours

    def score(self, questions: Sequence[str], solutions: Sequence[Sequence[str]]) -> list[list[float]]:
        return list(map(self._step_scores, questions, solutions))

    def _step_scores(self, question: str, steps: Sequence[str]) -> list[float]:
        labelled = self._labeller.label(Solution("", question, "\n".join(steps), tuple(steps), None, None, False))
        if labelled is None:
            raise InputError(
                f'prm.trained is "exact", but {question[:60]!r} is no arithmetic chain or deduction problem. '
                f"Set {KEY}, or give a function of your own as file.py:function."
            )
        labels = (without_detours(labelled) if self._rejects_detours else labelled).labels
        return [_NO_OPINION if label is None else label for label in labels]
