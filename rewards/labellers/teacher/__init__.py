"""Teacher labels, the reference study's method: a chat model (an LLM judge) rates each step and the final answer.

In a launch of several processes, all must call these functions with the same solutions, and all get the result.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rewards.labellers.teacher.cache import RatingCache
from rewards.labellers.teacher.local import LocalTeacher
from rewards.labellers.teacher.ratings import Ratings, RatingTask, Scope, Teacher, apply_ratings
from rewards.labellers.teacher.sharing import from_main
from stepward.config import Config
from stepward.errors import InputError
from stepward.records import LabelledSolution, Solution
from stepward.run import Run
from stepward.runtime.devices import distributed_state

logger = logging.getLogger(__name__)


def has_teacher(config: Config) -> bool:
    return config.teacher.model is not None or config.teacher.model_name_or_path is not None


def check_teacher(run: Run) -> None:
    """Refuse a teacher that will not load or answer, before the solutions for it are sampled."""
    teacher = _load(run)
    if not any(_cache_folder(run).glob("*.json")):  # with a cache, the teacher may not be needed at all
        teacher.check()


def teacher_labels(
    run: Run, solutions: Sequence[Solution], group: bool | None = None
) -> tuple[list[LabelledSolution], dict[str, Any]]:
    """A result for each solution, with null labels where the teacher failed, and a report.

    `group` overrides `teacher.group_steps`.
    """
    is_grouped = run.config.teacher.group_steps if group is None else group
    ratings, report = _ratings(run, solutions, "groups" if is_grouped else "steps")
    separator = run.config.format.step_separator
    return [
        apply_ratings(solution, rated, separator) for solution, rated in zip(solutions, ratings, strict=True)
    ], report


def teacher_verdicts(run: Run, solutions: Sequence[Solution]) -> list[bool | None]:
    """Whether each final answer is right, or None where the teacher failed."""
    return [None if rated is None else rated.answer >= 0.5 for rated in _ratings(run, solutions, "answer")[0]]


def _ratings(run: Run, solutions: Sequence[Solution], scope: Scope) -> tuple[list[Ratings | None], dict[str, Any]]:
    teacher = _load(run)
    cache = RatingCache(_cache_folder(run), teacher)
    tasks = [RatingTask(solution.question, solution.steps, scope) for solution in solutions]
    distinct = [task for task in dict.fromkeys(tasks) if task.lines]
    known = from_main(lambda: {task: ratings for task in distinct if (ratings := cache.get(task))})
    cached, missing = len(known), [task for task in distinct if task not in known]
    if cached:
        logger.info("teacher: %d of %d different solutions are in the cache.", cached, len(distinct))
    if missing and distributed_state().is_main_process:
        cache.prepare()

    def save(task: RatingTask, ratings: Ratings) -> None:
        cache.put(task, ratings)
        known[task] = ratings

    work = teacher.rate(missing, save)
    known, work = from_main(lambda: (known, work))
    ratings = [known.get(task) if task.lines else Ratings(answer=0.0) for task in tasks]
    return ratings, {
        "model": teacher.name,
        "solutions": len(tasks),
        "cached": cached,
        "failed": ratings.count(None),
        **work,
    }


def _load(run: Run) -> Teacher:
    config = run.config.teacher
    if not has_teacher(run.config):
        raise InputError(
            "There is no teacher. Set teacher.model to a model on a server (with teacher.base_url, unless it is "
            "OpenAI's), or teacher.model_name_or_path to a Hugging Face model."
        )
    if config.model_name_or_path is not None:
        return LocalTeacher(config, run.dtype)
    from rewards.labellers.teacher.served import ServedTeacher  # `openai` takes a second to import

    return ServedTeacher(config, run.folder / "teacher_spending.json", _cache_folder(run))


def _cache_folder(run: Run) -> Path:
    named = run.config.teacher.cache_dir
    return Path(named).expanduser() if named else run.folder / "teacher_cache"
