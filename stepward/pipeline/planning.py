"""Which stages a command has to run, whether they may replace what is there, and where they write."""

from collections.abc import Sequence
from dataclasses import dataclass

from stepward.errors import InputError
from stepward.pipeline.manifest import Manifest
from stepward.pipeline.staging import attempts, staged
from stepward.stages import Stage, command_for, with_needs

_EPISODES = "ppo.total_episodes"


@dataclass(frozen=True)
class Job:
    target: Manifest  # the run folder's, or a staging folder's
    afresh: bool  # or else it goes on from what the target holds
    extends: bool = False  # it trains for longer


def plan_jobs(manifest: Manifest, wanted: Sequence[Stage], overwrite: bool, redo: bool) -> dict[str, Job]:
    """A job for each of the wanted stages that has to run. Nothing is written."""
    _check_needs(manifest, wanted)
    jobs: dict[str, Job] = {}
    for stage in wanted:
        remade = [name for name in jobs if name in manifest.as_made(stage).needs]
        change = f"{remade[0]} has to run first" if remade else manifest.why_outdated(stage)
        is_partial = manifest.as_made(stage).needs != stage.needs
        is_redone = redo and stage is wanted[-1]
        if not (change or is_partial or is_redone) and manifest.is_finished(stage):
            continue
        job = _fresh_job(manifest, stage) if remade else _job(manifest, stage, overwrite, is_redone)
        if not overwrite:
            if job.afresh and not (job.extends or any(jobs[name].extends for name in remade)):
                _refuse_replacing(manifest, stage, change)
            _refuse_dropping(manifest, stage, job)
        jobs[stage.name] = job
    return jobs


def _job(manifest: Manifest, stage: Stage, overwrite: bool, is_redone: bool) -> Job:
    """Unfinished work that is up to date is always resumed. Without `overwrite`, PPO goes on to more episodes."""
    if not is_redone and manifest.can_repair(stage):
        return Job(manifest, afresh=False)
    longer = staged(manifest, stage, "longer")
    for target in (manifest, staged(manifest, stage, "new"), *([] if overwrite else [longer])):
        is_longer = not overwrite and _is_longer(target, stage)
        if (entry := target.entry(stage)) and "results" not in entry and (is_longer or not target.why_outdated(stage)):
            return Job(target, afresh=False, extends=is_longer or target is longer)
    if not overwrite and _is_longer(manifest, stage) and manifest.is_finished(stage):
        _check_checkpoints(manifest, stage)
        return Job(longer, afresh=True, extends=True)
    return _fresh_job(manifest, stage)


def _fresh_job(manifest: Manifest, stage: Stage) -> Job:
    return Job(staged(manifest, stage, "new") if manifest.has_work(stage) else manifest, afresh=True)


def _is_longer(manifest: Manifest, stage: Stage) -> bool:
    """Whether all that puts the stage out of date is that it is to run for more episodes."""
    stored = manifest.entry(stage).get("settings", {}).get(_EPISODES)
    is_more = stored is not None and stored < manifest.run.config.ppo.total_episodes
    return is_more and manifest.why_outdated(stage, ignoring=_EPISODES) is None


def _check_needs(manifest: Manifest, wanted: Sequence[Stage]) -> None:
    """Stages that are read from, directly or not, but are not run now must be finished and up to date."""
    folder, last = manifest.run.folder, wanted[-1].name
    names = with_needs(manifest.stages, [stage.name for stage in wanted])
    needed = [stage for stage in map(manifest.stages.__getitem__, names) if stage not in wanted]
    missing = [stage.name for stage in needed if not manifest.is_finished(stage)]
    command = command_for(manifest.run.config, last)
    for stage in needed:
        if damage := manifest.damage(stage):
            raise InputError(f"{damage}, and {last} needs it. Restore it, or use `{command} --overwrite`.")
        if stage.name in missing:
            way = f"Run `stepward {stage.name}` first" if len(missing) == 1 else f"Use `{command}`"
            raise InputError(
                f"The {stage.name} stage has not run in {folder}, and {last} needs it. "
                f"{way}, with the same flags, or choose another --run_dir."
            )
    for stage in needed:  # only now, since this reads the problems and the models
        if change := manifest.why_outdated(stage):
            raise InputError(
                f"{last} needs the {stage.name} stage of {folder}, which is out of date: {change}. "
                f"Undo that, or use `{command} --overwrite`."
            )


def _check_checkpoints(manifest: Manifest, stage: Stage) -> None:
    config, results, folder = manifest.run.config.ppo, manifest.results(stage)["ppo"], manifest.outputs / "ppo"
    anew = f"pass --overwrite to train for {config.total_episodes} episodes from the start"
    if results["stopped_early"]:
        raise InputError(f"An alarm ended the PPO run in {folder}, so it cannot go on. Instead, {anew}.")
    for update in filter(None, (results["updates"], results["best_update"])):  # the start needs no checkpoint
        needed = folder / f"checkpoint-{update * config.num_ppo_epochs * config.num_mini_batches}"
        if not (needed / "trainer_state.json").is_file():
            raise InputError(f"PPO needs {needed} to go on, and it is missing. Restore it, or {anew}.")


def _refuse_replacing(manifest: Manifest, stage: Stage, change: str | None) -> None:
    if manifest.has_work(stage) and (damage := manifest.damage(stage)):
        raise InputError(f"{damage}. Restore it, or pass --overwrite to redo the {stage.name} stage.")
    if change and (manifest.has_work(stage) or manifest.can_resume(stage)):
        raise InputError(
            f"{manifest.run.folder} holds work of the {stage.name} stage, but {change}. "
            "Pass --overwrite to replace it, or choose another --run_dir."
        )


def _refuse_dropping(manifest: Manifest, stage: Stage, job: Job) -> None:
    """A job takes the place of all other staged attempts, and those of PPO have checkpoints."""
    for attempt in attempts(manifest, stage):
        episodes = attempt.entry(stage).get("settings", {}).get(_EPISODES)
        if episodes and attempt.has_work(stage) and (job.afresh or attempt.outputs != job.target.outputs):
            raise InputError(
                f"PPO was stopped on its way to {episodes} episodes. Go on with the settings that it had then, "
                f"or delete {attempt.outputs}."
            )
