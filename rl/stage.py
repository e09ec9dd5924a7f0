"""The `ppo` stage."""

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any, NamedTuple

from rewards.labellers.exact import ExactLabeller
from rewards.labellers.teacher import check_teacher
from rewards.lengths import check_lengths
from rewards.loading import check_trained, load_orm, load_prm
from rl.monitoring.evaluation import PolicyAnswers, examples, outcome, verdict_rows
from rl.reward.distillation import require_fitting_teacher
from rl.reward.mix import Reward
from rl.rollouts.schedule import BatchSchedule
from rl.trainer import PPOTrainer
from rl.verdict import act_on, bare_answer_rewards, give_verdict
from stepward.config.loading import with_settings
from stepward.generation.advice import sampling_advice
from stepward.models.loading import (
    empty_model,
    is_adapter,
    load_model,
    load_tokenizer,
    peft_config,
    training_dtype,
)
from stepward.models.scratch import scratch_tokenizer
from stepward.records import Problem
from stepward.run import Run
from stepward.runtime.devices import distributed_state
from stepward.runtime.resume_cache import resume_cached
from stepward.training.tracking import Trackers, wandb_run
from stepward.utils.user_functions import load_function

logger = logging.getLogger(__name__)

_LOADERS = {"prm": load_prm, "orm": load_orm}


class _TestSet(NamedTuple):
    source: str | None
    problems: tuple[Problem, ...]


def check(run: Run) -> None:
    config = run.config
    if config.reward.checker_weight or config.ppo.filter_groups:
        run.require_verdicts(
            "reward.checker_weight" if config.reward.checker_weight else "ppo.filter_groups",
            "To learn from reward models alone, pass --reward.checker_weight 0 --ppo.filter_groups false, "
            "and keep ppo.kl_coef above 0, such as 0.02.",
        )
    BatchSchedule(config.ppo, run.problems.train, distributed_state().num_processes, seed=0)
    check_trained(run)
    check_lengths(run, config.reward.reward_models(), config.ppo_response_length_key, config.ppo_response_length)
    if config.reward.teacher_weight:
        _check_teacher(run)
    _functions(run)
    Trackers(config)
    ExactLabeller.of(run)


def ppo(run: Run) -> dict[str, Any]:
    folder, trainer, problems = run.output("ppo"), build_trainer(run), run.problems.test
    is_main, exact = trainer.is_world_process_zero(), trainer.exact
    main, more = _TestSet(run.config.data.test, problems), [_TestSet(*test) for test in run.problems.more_tests.items()]
    tests = list(dict.fromkeys([main, *more]))  # data.more_tests may name data.test again
    verdict = resume_cached(
        "verdict", lambda: give_verdict(run, trainer.generator, trainer.reward, trainer.reward_models.in_use)
    )
    early = act_on(verdict, run)
    if is_main:
        trainer.add_callback(Trackers(run.config))
    name = run.folder.resolve().name
    with wandb_run(run.config, folder, name, moves_to=run.folder / "ppo") if is_main else nullcontext() as tracker:
        before = _test_answers(trainer, tests, "before")
        before[main].figures(exact)  # now, so that a faulty label.exact_function costs no training
        sampled, length_key = before[main].sampled, run.config.ppo_response_length_key
        if advice := sampling_advice(sampled, trainer.response_length, length_key):
            logger.warning("ppo: %s", advice)
        trainer.train(resume_from_checkpoint=True)
        updates, last = len(trainer.updates), _test_answers(trainer, tests, "last")
        best_update = trainer.load_best()
        after = {0: before, updates: last}.get(best_update) or _test_answers(trainer, tests, "after")
        if not best_update:
            logger.warning(
                "ppo: nothing was gained. No checkpoint does as well on the validation problems as the starting "
                "model, by %s, so ppo/final is the starting model.",
                trainer.best_metric,
            )
        answers = {test: {"before": before[test], "after": after[test], "last": last[test]} for test in tests}
        trainer.save_model(folder / "final")
        with trainer.reward_models.in_use():
            run.write("ppo/examples.jsonl", examples(problems, before[main], after[main], trainer.reward.prm))
        run.write("ppo/verdicts.jsonl", verdict_rows(problems, answers[main], exact))
        if more:
            rows = (
                {"source": test.source} | r for test in more for r in verdict_rows(test.problems, answers[test], exact)
            )
            run.write("ppo/more_verdicts.jsonl", rows)

        outcomes = {test: outcome(test.problems, answers[test], exact) for test in tests}
        alarms = [*early, *trainer.alarms]
        if tracker is not None:
            tracker.summary.update({f"test/{when}": outcomes[main][when]["accuracy"] for when in answers[main]})
            tracker.summary["alarms"] = list(map(str, alarms))
    trainer.close()
    return {
        "verdict": verdict,
        "ppo": {
            "episodes": updates * trainer.schedule.batch_size,
            "updates": updates,
            "stopped_early": updates < trainer.schedule.updates,
            "best_update": best_update,
            "best_metric": trainer.best_metric,
            "world_size": trainer.args.world_size,
            "zero_stage": trainer.zero_stage,
            "held_share": trainer.held_share,
            **outcomes[main],
            "more_tests": {test.source: outcomes[test] for test in more},
            "reward_probe": bare_answer_rewards(verdict),
            "alarms": [raised.name for raised in alarms],
            "alarm_details": list(map(asdict, alarms)),
        },
    }


def verdict_alone(run: Run) -> dict[str, Any]:
    """What `ppo` would say of its reward, with no model loaded for training."""
    settings = {"sampling.response_length": run.config.ppo_response_length, "server.base_url": None}
    generator = run.with_fields(config=with_settings(run.config, settings)).load_generator()
    return give_verdict(run, generator, _reward(run))


def build_trainer(run: Run) -> PPOTrainer:
    config, (name, revision) = run.config, run.generator_source
    reward = _reward(run)
    model = load_model(name, training_dtype(config.model, run.dtype), revision)
    if config.model.use_peft and is_adapter(name):
        # The new adapter must name a base that has the old one in it.
        model.name_or_path = model.config.name_or_path = str(run.folder.resolve() / "ppo/base")
        if distributed_state().is_main_process:
            model.save_pretrained(run.output("ppo/base"))
    return PPOTrainer(
        model,
        load_tokenizer(name, revision),
        reward,
        run.problems.train,
        run.problems.validation,
        config=config.ppo,
        output_dir=run.output("ppo"),
        peft_config=peft_config(config.model),
        prompt_format=config.format,
        sampling=config.sampling,
        precision=config.precision,
        seed=run.seed("ppo"),
        verifier=run.verifier,
        exact=ExactLabeller.of(run),
        model_revision=revision,
        teacher_model=config.teacher.model_name_or_path,
        teacher_revision=config.teacher.model_revision,
    )


def _check_teacher(run: Run) -> None:
    model, teacher = run.config.model, run.config.teacher
    check_teacher(run)
    name = model.model_name_or_path
    tokenizer = scratch_tokenizer() if name is None else load_tokenizer(name, model.model_revision)
    policy = empty_model(model, "model.model_name_or_path", model.scratch).config
    episodes = run.problems.train, run.config.format, run.config.ppo_response_length
    require_fitting_teacher(str(teacher.model_name_or_path), teacher.model_revision, tokenizer, policy, *episodes)


def _test_answers(trainer: PPOTrainer, tests: Sequence[_TestSet], when: str) -> dict[_TestSet, PolicyAnswers]:
    return {
        test: PolicyAnswers.of(trainer.sampler, test.problems, f"{when}, more tests" if at else when, trainer.updates)
        for at, test in enumerate(tests)
    }


def _reward(run: Run) -> Reward:
    scorers: dict[str, Any] = {kind: _LOADERS[kind](run) for kind in run.config.reward.reward_models()}
    return Reward(run.config.reward, **scorers, **_functions(run))


def _functions(run: Run) -> dict[str, Any]:
    names = ("step_function", "outcome_function")
    return {name: load_function(getattr(run.config.reward, name), f"reward.{name}") for name in names}
