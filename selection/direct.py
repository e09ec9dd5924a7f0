"""An answer with no reasoning: the response is begun for the generator, and stopped once it has answered."""

from dataclasses import replace

from selection.drawing import ScoredSolution, Search
from stepward.generator import Task
from stepward.records import Problem

_MOST_LINES = 3


def direct(problem: Problem, start: str) -> Search[ScoredSolution]:
    begun, tokens = start, 0
    for _ in range(_MOST_LINES):
        (drawn,) = yield [Task(problem, begun, one_step=True)]
        begun, tokens = drawn.solution.text, tokens + drawn.tokens
        if not (drawn.paused and _leads_in(begun.removeprefix(start), drawn.solution.answer)):
            break
    return replace(drawn, tokens=tokens, paused=False)


def _leads_in(written: str, answer: str | None) -> bool:
    """A chat model may leave the line empty, or announce its answer. With a digit it has begun to work instead."""
    return not any(map(str.isdigit, written)) and (answer is None or written.rstrip().endswith(":"))
