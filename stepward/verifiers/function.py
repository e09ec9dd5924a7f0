"""A user's own verifier: a function from a problem and a response to a verdict or a score."""

import math
from collections.abc import Sequence

from stepward.records import Problem
from stepward.steps import reply
from stepward.verifiers.base import Grade
from stepward.verifiers.text import final_answer, same_text
from stepward.verifiers.workers import VerifierFunction, WorkerPool


class FunctionVerifier:
    """The function alone gives the verdicts, with or without a gold answer. Votes compare the answers as text."""

    def __init__(self, function: str | VerifierFunction, name: str, timeout: float, concurrency: int) -> None:
        self._pool = WorkerPool(function, name, timeout, concurrency)

    def can_judge(self, problem: Problem) -> bool:
        return True

    def grade(
        self, problems: Sequence[Problem], responses: Sequence[str], is_finished: Sequence[bool] | None = None
    ) -> list[Grade]:
        rows = list(zip(problems, responses, is_finished or [True] * len(responses), strict=True))
        calls = {(id(problem), response): (problem, response) for problem, response, _ in rows}
        scores = dict(zip(calls, self._pool.map(list(calls.values())), strict=True))
        return [
            _grade(final_answer(reply(response), finished), scores[id(problem), response])
            for problem, response, finished in rows
        ]

    def same_answer(self, answer: str, other: str) -> bool:
        return same_text(answer, other)


def _grade(answer: str | None, score: float) -> Grade:
    return Grade(answer, True) if math.isclose(score, 1) else Grade(answer, False, score)
