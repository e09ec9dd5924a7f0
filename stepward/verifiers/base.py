"""The verifier protocol, and the kind of verifier that compares a final answer with a gold answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from stepward.records import Problem
from stepward.steps import reply
from stepward.verifiers.text import final_answer, same_text


@dataclass(frozen=True)
class Grade:
    answer: str | None  # None when the response gives no final answer
    is_correct: bool | None  # None when the verifier cannot judge the problem
    partial_credit: float = 0.0  # what a response that is not right earns all the same, below 1


@runtime_checkable
class Verifier(Protocol):
    """Decides which responses are right, and which answers count as one in a vote."""

    def can_judge(self, problem: Problem) -> bool: ...

    def grade(
        self, problems: Sequence[Problem], responses: Sequence[str], is_finished: Sequence[bool] | None = None
    ) -> list[Grade]:
        """A grade for each response, which answers the problem at the same index. By default all are finished.

        A grade's answer must not depend on its verdict, since selection reads the answers.
        """

    def same_answer(self, answer: str, other: str) -> bool: ...


@dataclass(frozen=True)
class GoldVerifier:
    """A response is right if the answer that `extract` finds in its reply `equals` the problem's gold answer."""

    equals: Callable[[str, str, Problem], bool]
    extract: Callable[[Problem, str, bool], str | None] = lambda _, text, is_finished: final_answer(text, is_finished)

    def can_judge(self, problem: Problem) -> bool:
        return problem.answer is not None

    def grade(
        self, problems: Sequence[Problem], responses: Sequence[str], is_finished: Sequence[bool] | None = None
    ) -> list[Grade]:
        rows = zip(problems, responses, is_finished or [True] * len(responses), strict=True)
        return [self._grade(*row) for row in rows]

    def same_answer(self, answer: str, other: str) -> bool:
        return same_text(answer, other)

    def _grade(self, problem: Problem, response: str, is_finished: bool) -> Grade:
        answer = self.extract(problem, reply(response), is_finished)
        if problem.answer is None:
            return Grade(answer, None)
        return Grade(answer, answer is not None and self.equals(answer, problem.answer, problem))
