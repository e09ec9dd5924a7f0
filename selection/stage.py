"""The `select` and `select-ppo` stages: every strategy answers the same problems."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from rewards.labellers.exact import ExactLabeller
from rewards.labellers.teacher import check_teacher, has_teacher, teacher_verdicts
from rewards.lengths import check_lengths
from rewards.loading import check_trained, load_orm, load_prm
from rewards.scorers import threshold_of
from rewards.search.sampler import ScoringSampler
from selection.calibrated_vote import fit_trust
from selection.cases import KINDS, find_cases
from selection.choice import choose, validation_round
from selection.comparison import Comparison
from selection.loading import check_generator, load_generator
from selection.pool import budgets
from selection.trials import Trial, judged, run_trials
from stepward.config.selection import SelectConfig
from stepward.errors import InputError
from stepward.records import Problem
from stepward.report.plots import draw
from stepward.report.selection_plot import selection_panels
from stepward.run import Run
from stepward.runtime.devices import distributed_state
from stepward.utils.files import write_text

logger = logging.getLogger(__name__)


def check(run: Run) -> None:
    for config in _rounds(run):
        if not (problems := _problems(run, config)):
            raise InputError(
                f"The select stage needs gold answers or a teacher, and the {config.split} problems have none. Add an "
                "answer column, name it with data.answer_column, or set teacher.model or teacher.model_name_or_path."
            )
        if not all(map(run.verifier.can_judge, problems)):
            check_teacher(run)
    check_generator(run.config.select.generator)
    check_trained(run)
    check_lengths(
        run, run.config.select.reward_models(), "sampling.response_length", run.config.sampling.response_length
    )


def select(run: Run) -> dict[str, Any]:
    return _select(run, run.config.select.generator, "selection", "select")


def select_after_ppo(run: Run) -> dict[str, Any]:
    return _select(run, str(run.folder.resolve() / "ppo" / "final"), "selection_ppo", "select-ppo")


def _select(run: Run, generator: str | None, name: str, desc: str) -> dict[str, Any]:
    """`name` begins the names of the files and of the summary's keys."""
    config = run.config.select
    answered, threshold = _answer(run, generator, desc)
    answered = {split: judged(trials, partial(teacher_verdicts, run)) for split, trials in answered.items()}
    _write_solutions(run, answered[config.split], name)
    trials = _fully_judged(answered[config.split], desc)

    validation = _fully_judged(answered["validation"], desc) if config.needs_validation() else []
    sizes = budgets(config.num_samples) if "calibrated" in config.strategies else []
    trust = {n: fit_trust([trial.pool for trial in validation], n, config.aggregate) for n in sizes}
    comparison = Comparison(trials, config, trust)
    cases = find_cases(trials, config.aggregate, threshold, ExactLabeller.of(run))
    run.write(f"{name}_seconds.jsonl", comparison.timings())
    run.write(f"{name}_cases.jsonl", cases)
    if distributed_state().is_main_process:
        write_text(run.output(f"{name}.svg"), draw(selection_panels(comparison.rows())))
    trained_on = set(run.problems.train)
    is_all_labelled = run.config.generate.split == "all"
    summary: dict[str, Any] = {
        name: comparison.rows(),
        f"{name}_differences": comparison.differences(),
        f"{name}_cases": {kind: sum(case["kind"] == kind for case in cases) for kind in KINDS},
        f"{name}_split": config.split,
        f"{name}_trained_on": sum(is_all_labelled or trial.problem in trained_on for trial in trials),
        f"{name}_judged_by_teacher": sum(trial.needs_teacher for trial in trials),
        f"{name}_left_out": len(_asked(run, config)) - len(trials),
    }
    if trust:
        summary[f"{name}_trust"] = [{"n": n, "trust": fit, "count": len(validation)} for n, fit in trust.items()]
    if config.choose_on_validation:
        summary[f"{name}_choice"] = choose(Comparison(validation, validation_round(config), trust), comparison, config)
    return summary


def _rounds(run: Run) -> list[SelectConfig]:
    """The settings for each split that is answered."""
    config = run.config.select
    is_apart = config.needs_validation() and config.split != "validation"
    return [validation_round(config), config] if is_apart else [config]


def _asked(run: Run, config: SelectConfig) -> Sequence[Problem]:
    return getattr(run.problems, config.split)[: config.num_problems]


def _problems(run: Run, config: SelectConfig) -> list[Problem]:
    """Those whose answers someone can judge."""
    return [problem for problem in _asked(run, config) if has_teacher(run.config) or run.verifier.can_judge(problem)]


def _answer(run: Run, generator: str | None, desc: str) -> tuple[dict[str, list[Trial]], float | None]:
    """The trials by split, and the PRM's threshold. The models go on return, which leaves a local teacher room."""
    kinds = run.config.select.reward_models()
    prm, orm = load_prm(run) if "prm" in kinds else None, load_orm(run) if "orm" in kinds else None
    sampler = ScoringSampler(load_generator(run, generator), run.decoding, run.seed("select"), prm, orm)
    answered: dict[str, list[Trial]] = {}
    for config in _rounds(run):
        problems = _problems(run, config)
        title = desc if config is run.config.select else f"{desc}, {config.split}"
        if unjudged := len(_asked(run, config)) - len(problems):
            message = "%s: left out %d problems that have no gold answer; a teacher could judge them."
            logger.warning(message, title, unjudged)
        answered[config.split] = run_trials(replace(sampler, desc=title), problems, config)
    return answered, None if prm is None else threshold_of(prm)


def _write_solutions(run: Run, trials: Sequence[Trial], name: str) -> None:
    how = run.config.select.aggregate
    run.write(f"{name}.jsonl", (sample.row(how, t.problem.answer) for t in trials for sample in t.pool.samples))
    run.write(
        f"{name}_search.jsonl",
        (
            {"strategy": strategy, "n": n} | scored.row(how, trial.problem.answer)
            for trial in trials
            for (strategy, n), scored in trial.found.items()
        ),
    )
    largest = dict(trials[0].found.keys())  # each search's last budget, which is its largest
    run.write(
        f"{name}_trees.jsonl",
        (
            {"strategy": strategy, "n": n, "problem_id": trial.problem.id, "question": trial.problem.full_question}
            | {"gold": trial.problem.answer, "answer": scored.solution.answer, "nodes": list(map(asdict, scored.tree))}
            for trial in trials
            for strategy, n in largest.items()
            if (scored := trial.found[strategy, n]).tree
        ),
    )


def _fully_judged(trials: Sequence[Trial], desc: str) -> list[Trial]:
    """A problem with a missing verdict is left out for all strategies, so that they stay paired."""
    kept = [trial for trial in trials if all(solution.is_correct is not None for solution in trial.solutions())]
    if not kept:
        raise InputError(
            "The teacher failed to judge a solution to every problem, so there is nothing to compare. "
            "Choose a stronger teacher, or give the problems gold answers."
        )
    if failed := len(trials) - len(kept):
        logger.warning("%s: left out %d problems on which the teacher failed to give a verdict.", desc, failed)
    return kept
