"""Tells repeated problems from ones that only look alike."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from stepward.config import DataConfig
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


def without_repeats(problems: Sequence[Problem], source: str, data: DataConfig) -> list[Problem]:
    """One of each problem, with a warning about the others."""
    groups: list[list[Problem]] = []
    by_key: dict[object, list[list[Problem]]] = defaultdict(list)
    for problem in problems:
        similar = by_key[question_key(problem.full_question), problem.messages if data.keep_similar else ()]
        if group := next((seen for seen in similar if not (data.keep_similar and _differ(seen[0], problem))), None):
            group.append(problem)
        else:
            groups.append([problem])
            similar.append(groups[-1])
    if repeated := next((group for group in groups if group[1:]), None):
        message = "%s: %d problems repeat an earlier question, and a run leaves them out. The first is %r, after %r."
        logger.warning(message, source, len(problems) - len(groups), repeated[1].id, repeated[0].id)
    # A log has a row for each attempt, and only the right ones have a gold.
    kept = [next((p for p in group if p.answer is not None or not data.whole_problems), group[0]) for group in groups]
    conflicts = {at: p for at, group in enumerate(groups) for p in group if _answers_differ(kept[at], p)}
    for at, other in islice(conflicts.items(), 1):
        message = "%s: the repeats of %d problems disagree on the answer. Problem %r has %r, and %r has %r. Mend them."
        logger.warning(message, source, len(conflicts), kept[at].id, kept[at].answer, other.id, other.answer)
    unsure = conflicts if data.whole_problems else {}
    return [replace(p, answer=None, solution=None) if at in unsure else p for at, p in enumerate(kept)]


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
