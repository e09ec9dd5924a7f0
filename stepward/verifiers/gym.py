"""The scorers of reasoning-gym's tasks, as one verifier function."""

from contextlib import suppress

from stepward.records import Problem
from stepward.steps import reply
from stepward.utils.reasoning_gym import SOURCE_COLUMN, gym_dataset
from stepward.verifiers import MATH
from stepward.verifiers.text import final_answer, without_markup

# This takes seconds. Here it is done once, before the workers are forked, and counts against no time limit.
with suppress(ImportError):  # `gym_dataset` tells how to install it
    import reasoning_gym  # noqa: F401


def gym_score(problem: Problem, response: str) -> float:
    """A problem from another source, mixed in by data.more_train, is judged as under `math`."""
    if SOURCE_COLUMN not in problem.metadata:
        if problem.answer is None:
            raise ValueError("The problem is not reasoning-gym's, and has no gold answer")
        return bool(MATH.grade([problem], [response])[0].is_correct)
    if (answer := final_answer(text := reply(response))) is None:
        return 0
    dataset = gym_dataset(problem.metadata[SOURCE_COLUMN])
    entry = {"question": problem.question, "answer": problem.answer, "metadata": problem.metadata}
    # The scorers read text strictly. In some tasks a full stop is part of the answer, or a grid goes on below it.
    score = 0.0
    for reading in {answer, without_markup(answer), text[text.rfind(answer) :].strip()}:
        with suppress(ValueError, TypeError, LookupError, ArithmeticError, AttributeError):  # some raise on nonsense
            score = max(score, float(dataset.score_answer(reading, entry)))
    return score
