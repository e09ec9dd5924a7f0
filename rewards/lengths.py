"""Responses that are too long for a reward model: the check before a run, and scoring within it."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

import numpy as np
from transformers import PreTrainedTokenizerBase

from rewards.loading import open_trained
from rewards.models import ORM, PRM
from stepward.config.reward_models import is_judge
from stepward.errors import InputError
from stepward.models.loading import context_length, load_architecture, load_tokenizer
from stepward.records import Solution
from stepward.run import Run

logger = logging.getLogger(__name__)

_NAMED = 5  # problems that a warning names


def check_lengths(run: Run, kinds: Iterable[str], key: str, response_length: int) -> None:
    """Refuse a reward model that cannot read `response_length` tokens, which is the value of the setting `key`."""
    for kind in kinds:
        name, limit, tokenizer = _length_limit(run, kind)
        if limit is None or tokenizer is None:
            continue
        longest = max((problem.full_question for problem in run.problems.all), key=len)
        question_length = len(tokenizer.encode(longest, verbose=False))
        lengths = f"The {kind.upper()} {name} reads at most {limit} tokens, and a response may have {response_length}"
        lower = f"Lower {key} to less than {limit - question_length}, or use" if limit > question_length + 1 else "Use"
        advice = f"{lower} a reward model that reads more."
        if limit <= response_length:
            raise InputError(f"{lengths}. {advice}")
        if limit < question_length + response_length:
            message = "%s, after a question of up to %d. A solution that does not fit gets the lowest score. %s"
            logger.warning(message, lengths, question_length, advice)


def which_fit(scorer: Any, solutions: Sequence[Solution]) -> list[bool]:
    """Whether each solution is short enough for the scorer. A program, or a user's own scorer, has no limit."""
    if not isinstance(scorer, PRM | ORM):
        return [True] * len(solutions)
    return list(map(scorer.fits, scorer.passes([s.question for s in solutions], [s.steps for s in solutions])))


def score_what_fits(
    scorer: Any, solutions: Sequence[Solution], desc: str | None = None
) -> tuple[list[Any], list[bool]]:
    """A PRM's or an ORM's scores, and which solutions are too long for it. Those score 0, and a warning names them."""
    questions, steps = [s.question for s in solutions], [s.steps for s in solutions]
    if not isinstance(scorer, PRM | ORM):
        return scorer.score(questions, steps), [False] * len(solutions)
    fits = which_fit(scorer, solutions)
    if not all(fits):
        _warn(scorer, [solution for solution, fit in zip(solutions, fits, strict=True) if not fit], len(solutions))
    texts = list(compress(questions, fits)), list(compress(steps, fits))
    scores: Iterator[Any] = iter(scorer.score(*texts, desc) if desc else scorer.score(*texts))
    lowest = [[0.0] * len(solution.steps) if scorer.kind == "prm" else 0.0 for solution in solutions]
    return [next(scores) if fit else zero for fit, zero in zip(fits, lowest, strict=True)], [not fit for fit in fits]


def checked_scores(kind: str, scorer: Any, solutions: Sequence[Solution], desc: str | None = None) -> list[Any]:
    """The same scores as plain numbers, for a search or a vote, which must not go by anything but probabilities."""
    scores, _ = score_what_fits(scorer, solutions, desc)
    shapes = [(len(solution.steps),) if kind == "prm" else () for solution in solutions]
    rows = [np.asarray(row, dtype=float) for row in scores]
    if [row.shape for row in rows] != shapes or not all(((row >= 0) & (row <= 1)).all() for row in rows):
        raise InputError(
            f"{type(scorer).__name__}.score must return a probability from 0 to 1 for each "
            f"{'step of each ' if kind == 'prm' else ''}solution, and it returned {str(scores)[:100]}."
        )
    return [row.tolist() for row in rows]


def _warn(scorer: PRM | ORM, too_long: Sequence[Solution], total: int) -> None:
    problems = list(dict.fromkeys(solution.problem_id for solution in too_long))
    logger.warning(
        "%d of %d solutions are too long for the %s, which reads %d tokens, and get its lowest score. Problems: %s.",
        len(too_long),
        total,
        scorer.kind.upper(),
        scorer.max_length,
        ", ".join(problems[:_NAMED]) + (f" and {len(problems) - _NAMED} more" if len(problems) > _NAMED else ""),
    )


def _length_limit(run: Run, kind: str) -> tuple[str, int | None, PreTrainedTokenizerBase | None]:
    """The model's name, the most tokens that it reads, and its tokenizer."""
    settings = getattr(run.config, kind)
    if is_judge(settings.trained):
        return kind, None, None
    if settings.trained:
        checkpoint = open_trained(run.config, kind)
        return checkpoint.name, checkpoint.max_length, checkpoint.tokenizer
    # One that starts from the generator has its context, which is checked with the prompts.
    if name := settings.model_name_or_path:
        with suppress(OSError, ValueError):  # the stage that trains from it says why it cannot be loaded
            context = context_length(load_architecture(name, settings.model_revision))
            return name, context, load_tokenizer(name, settings.model_revision)
    return kind, None, None
