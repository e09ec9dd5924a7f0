"""What decides whether a response is right."""

from collections.abc import Iterable
from functools import lru_cache

from stepward.config import DataConfig
from stepward.errors import InputError
from stepward.records import Problem
from stepward.steps import reply
from stepward.utils.reasoning_gym import is_gym_source
from stepward.verifiers.base import GoldVerifier, Grade, Verifier
from stepward.verifiers.choice import chosen_option, same_option
from stepward.verifiers.function import FunctionVerifier
from stepward.verifiers.maths.comparison import has_words, lists_values, same_answer
from stepward.verifiers.maths.extraction import read_answer
from stepward.verifiers.text import same_text
from stepward.verifiers.workers import VerifierFunction

__all__ = ["MATH", "VERIFIERS", "Grade", "Verifier", "VerifierFunction", "load_verifier", "verifier_for"]


class _MathVerifier(GoldVerifier):
    """Only its options tell that "False" is B, so a problem that has some is judged as under `choice`."""

    def same_answer(self, answer: str, other: str) -> bool:
        return same_answer(answer, other) and same_answer(other, answer)  # so "4*6" gets no votes from "24"

    def _grade(self, problem: Problem, response: str, is_finished: bool) -> Grade:
        if problem.choices:
            return super()._grade(problem, response, is_finished)
        if (gold := problem.answer) and not _grade_maths(f"Answer: {gold}", gold).is_correct:
            return _AS_TEXT._grade(problem, response, is_finished)  # "St. Louis" is no two sentences
        return _grade_maths(reply(response), gold, problem.question)


@lru_cache(maxsize=4096)
def _grade_maths(text: str, gold: str | None, question: str | None = None) -> Grade:
    answer, statement = read_answer(text, allow_or=lists_values(gold))
    if gold is None:
        return Grade(answer, None)
    return Grade(answer, same_answer(statement if answer and has_words(gold) else answer, gold, question))


_AS_TEXT = GoldVerifier(lambda text, gold, problem: same_text(text, gold) or same_answer(text, gold, problem.question))
MATH = _MathVerifier(same_option, chosen_option)

# An entry is a verifier, or the name of a function like a user's own.
VERIFIERS: dict[str, Verifier | str] = {
    "math": MATH,
    "choice": GoldVerifier(same_option, chosen_option),
    "exact": GoldVerifier(lambda answer, gold, _: same_text(answer, gold)),
    "reasoning_gym": "stepward.verifiers.gym:gym_score",
}


def load_verifier(
    verifier: str | Verifier | VerifierFunction = "math",
    timeout: float = DataConfig.verifier_timeout,
    concurrency: int = DataConfig.verifier_concurrency,
) -> Verifier:
    """A verifier by its name, from `file.py:function` or `module:function`, or from the function itself.

    A function is called in `concurrency` worker processes, and its import and each call may take `timeout` seconds.
    """
    found = VERIFIERS.get(verifier, verifier) if isinstance(verifier, str) else verifier
    if isinstance(found, Verifier):
        return found
    if not (callable(found) or (isinstance(found, str) and ":" in found)):
        raise InputError(f"There is no verifier {found!r}. Choose from {', '.join(VERIFIERS)}, or file.py:function.")
    if timeout <= 0 or concurrency < 1:
        raise InputError("A verifier's timeout must be above 0, and its concurrency 1 or more.")
    name = verifier if isinstance(verifier, str) else getattr(verifier, "__name__", type(verifier).__name__)
    return FunctionVerifier(found, name, timeout, concurrency)


def verifier_name(data: DataConfig) -> str:
    """data.verifier, but under its default the problems of reasoning-gym bring their own."""
    sources = filter(None, [data.train, data.validation, data.test, *data.more_train, *data.more_tests])
    return "reasoning_gym" if data.verifier == "math" and any(map(is_gym_source, sources)) else data.verifier


def verifier_for(data: DataConfig) -> Verifier:
    return load_verifier(verifier_name(data), data.verifier_timeout, data.verifier_concurrency)


def verifier_name_without_rows(data: DataConfig) -> str:
    """A verifier function cannot judge a question that has no row. `exact` finds the same answers and votes."""
    return name if isinstance(VERIFIERS.get(name := verifier_name(data)), Verifier) else "exact"


def require_verdicts(verifier: Verifier, problems: Iterable[Problem], needed_by: str, remedy: str = "") -> None:
    if not any(map(verifier.can_judge, problems)):
        raise InputError(
            f"{needed_by} needs gold answers, and the training problems have none. Add an answer column, name "
            f"it with data.answer_column, or set data.verifier to a function that needs none. {remedy}".rstrip()
        )
