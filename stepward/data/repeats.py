"""Tells repeated problems from ones that only look alike."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence

from stepward.records import Problem, transcript
from stepward.verifiers.maths import same_answer

logger = logging.getLogger(__name__)

_QUANTITY = re.compile(r"(\d+)\s*([^\W\d]{1,3}\b)?")  # digits, and a unit if one follows


def question_key(question: str) -> str:
    """Questions that differ only in letter case and white space share a key, and never stand in two splits.

    Stored splits and the fingerprints in saved reward models depend on it, so it must not change.
    """
    return "".join(question.casefold().split())


def split_keys(problems: Sequence[Problem]) -> list[str]:
    """Problems with the same key never stand in two splits.

    A question is the same under another system prompt, or after few-shot examples, and its answer shows that.
    Where the answers differ, as after "And in total?", the earlier turns count too, and then the system message.
    """
    keys = [question_key(problem.question) for problem in problems]
    for with_system in (False, True) if any(p.full_question != p.question for p in problems) else ():
        groups = defaultdict(list)
        for key, problem in zip(keys, problems, strict=True):
            groups[key].append(problem)
        vague = {key for key, group in groups.items() if not _are_one_problem(group)}
        for index, problem in enumerate(problems):
            if keys[index] in vague:
                messages = [message for message in problem.messages if with_system or message.role != "system"]
                keys[index] = question_key(transcript(messages, problem.question))
    return keys


def overlaps(problems: Sequence[Problem], others: Sequence[Problem]) -> list[bool]:
    """For each problem, whether it is also among the others."""
    keys = split_keys([*problems, *others])
    taken = set(keys[len(problems) :])
    return [key in taken for key in keys[: len(problems)]]


def _are_one_problem(problems: Sequence[Problem]) -> bool:
    if len({problem.messages for problem in problems}) == 1:
        return True
    answered = [problem for problem in problems if problem.answer is not None]
    return bool(answered) and not any(_answers_differ(answered[0], problem) for problem in answered)


def without_repeats(problems: Sequence[Problem], source: str, keep_similar: bool = True) -> list[Problem]:
    """The first of each problem, with a warning about the others."""
    kept: dict[object, list[Problem]] = defaultdict(list)
    distinct, repeats = [], []
    for problem in problems:
        similar = kept[question_key(problem.full_question), problem.messages if keep_similar else ()]
        if first := next((seen for seen in similar if not (keep_similar and _differ(seen, problem))), None):
            repeats.append((first, problem))
        else:
            similar.append(problem)
            distinct.append(problem)
    if repeats:
        message = "%s: %d problems repeat an earlier question, and a run leaves them out. The first is %r, after %r."
        logger.warning(message, source, len(repeats), repeats[0][1].id, repeats[0][0].id)
    if conflict := next((pair for pair in repeats if _answers_differ(*pair)), None):
        message = "%s: problem %r has the answer %r, and its repeat %r has %r. Mend the wrong one."
        logger.warning(message, source, conflict[0].id, conflict[0].answer, conflict[1].id, conflict[1].answer)
    return distinct


def _differ(first: Problem, second: Problem) -> bool:
    """Whether letter case or spacing changes the meaning. The answers tell, or else the numbers and their units."""
    if first.answer is not None and second.answer is not None and not _answers_differ(first, second):
        return False
    if _QUANTITY.findall(first.question) != _QUANTITY.findall(second.question):
        return True
    return "".join(first.question.split()) != "".join(second.question.split()) and _answers_differ(first, second)


def _answers_differ(first: Problem, second: Problem) -> bool:
    if first.answer is None or second.answer is None or first.answer == second.answer:
        return False
    return not same_answer(second.answer, first.answer)
