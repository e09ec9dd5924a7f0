"""The `ppo` stage."""

import logging
from contextlib import nullcontext
from typing import Any

from rewards.loading import load_orm, load_prm
from rl.checkpoints import last_checkpoint
from rl.probe import reasoning_premium
from rl.reward import Reward
from rl.trainer import PPOTrainer
from stepward.machine import processes
from stepward.models import is_adapter, load_model, load_tokenizer, peft_config, training_dtype
from stepward.run import Run
from stepward.tracking import wandb_run

logger = logging.getLogger(__name__)

_PROBE_PROBLEMS = 100


def ppo(run: Run) -> dict[str, Any]:
    folder, trainer = run.folder / "ppo", build_trainer(run)
    probe = _probe_reward(run, trainer)
    before = _measure(run, trainer, "before")

    if checkpoint := last_checkpoint(folder):
        logger.info("ppo: resuming from %s.", checkpoint)
    is_main = trainer.is_world_process_zero()
    with wandb_run(run.config, folder, run.folder.resolve().name) if is_main else nullcontext() as tracker:
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
        last = _measure(run, trainer, "last")
        best_update = trainer.load_best()
        after = last if best_update == trainer.plan.updates else _measure(run, trainer, "after")
        trainer.save_model(folder / "final")
        accuracies = {"before": before, "after": after, "last": last}
        if tracker is not None:
            tracker.summary.update({f"test/{name}": value["accuracy"] for name, value in accuracies.items()})

    no_premium = probe is not None and probe["bare_answer"] >= probe["sampled"]
    return {
        "ppo": {
            "episodes": trainer.plan.updates * trainer.plan.batch_size,
            "updates": trainer.plan.updates,
            "best_update": best_update,
            "world_size": trainer.args.world_size,
            **accuracies,
            "reward_probe": probe,
            "alarms": ["bare_answer_pays"] if no_premium else [],
        }
    }


def build_trainer(run: Run) -> PPOTrainer:
    config, (name, revision) = run.config, run.generator_source
    prm = load_prm(run) if config.reward.prm_weight else None
    orm = load_orm(run) if config.reward.orm_weight else None
    model = load_model(name, training_dtype(config.model, run.dtype), revision)
    if config.model.use_peft and is_adapter(name):
        # The new adapter must name a base that has the old one in it.
        model.name_or_path = model.config.name_or_path = str(run.folder.resolve() / "ppo/base")
        if processes().is_main_process:
            model.save_pretrained(model.name_or_path)
    return PPOTrainer(
        model,
        load_tokenizer(name, revision),
        Reward(config.reward, prm, orm),
        run.problems.train,
        run.problems.validation,
        config=config.ppo,
        output_dir=run.folder / "ppo",
        peft_config=peft_config(config.model),
        form=config.format,
        sampling=config.sampling,
        precision=config.precision,
        seed=run.seed("ppo"),
    )


def _measure(run: Run, trainer: PPOTrainer, when: str) -> dict[str, Any]:
    sampled = trainer.accuracy(run.problems.test, label=f"ppo: {when}")
    return sampled | {"greedy": trainer.accuracy(run.problems.test, greedy=True, label=f"ppo: {when}, greedy")}


def _probe_reward(run: Run, trainer: PPOTrainer) -> dict[str, float] | None:
    if not (run.config.reward.prm_weight or run.config.reward.orm_weight):
        return None
    problems, n = run.problems.validation[:_PROBE_PROBLEMS], run.config.ppo.num_generations
    groups = trainer.generator.solve(problems, n, trainer.decoding, run.seed("probe"), "ppo: reward probe")
    probe = reasoning_premium([[sample.solution for sample in group] for group in groups], trainer.reward)
    if probe is not None:
        logger.info("ppo: a sampled solution earns %(sampled).3f and a bare answer %(bare_answer).3f.", probe)
        if probe["bare_answer"] >= probe["sampled"]:
            logger.warning("PPO may learn to skip the steps. Raise label.bare_answers or reward.orm_weight.")
    return probe
