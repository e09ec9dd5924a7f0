"""Running stages, one after another. torch is imported only once there is one to run."""

import gc
import logging
import pkgutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from stepward.config.loading import save_config
from stepward.errors import InputError
from stepward.memory import out_of_memory_advice
from stepward.pipeline.manifest import Manifest
from stepward.pipeline.outputs import has_summary
from stepward.pipeline.planning import Job, plan_jobs
from stepward.pipeline.staging import attempts, drop, link_checkpoints, swap
from stepward.run import Run
from stepward.runtime.process import is_first_process, is_only_process
from stepward.stages import Stage, require_stage, unread_by_evaluate
from stepward.utils.files import write_text
from stepward.utils.resource_errors import full_disk_explained, full_memory_explained

logger = logging.getLogger(__name__)

Results = dict[str, Any]


def run_stages(
    run: Run,
    names: Sequence[str],
    overwrite: bool = False,
    redo: bool = False,
    show: Callable[[Results], None] = lambda _: None,
) -> None:
    """Run those of the named stages that are not finished. The first process calls `show` as each stage ends.

    `overwrite` lets a stage replace work that other settings or inputs made. `redo` runs the last stage
    again even if it is finished and nothing has changed.
    """
    for name in names:
        require_stage(run.config, name)
    is_main = is_first_process()
    with ExitStack() as held:
        # The lock comes before the plan, which another writer would outdate. Bad input must leave no new folder.
        if is_locked := is_main and run.folder.is_dir():
            held.enter_context(run_folder_lock(run.folder))
            _end_swaps(Manifest(run))
        _wait_for_everyone()
        manifest = _manifest_for(run, names)
        jobs = plan_jobs(manifest, [manifest.stages[name] for name in names], overwrite, redo)
        if jobs:
            from stepward.pipeline.preflight import check_run

            check_run(manifest.run, list(jobs))
        _wait_for_everyone()  # all have made their plan before the first one writes
        if is_main and not is_locked:
            held.enter_context(run_folder_lock(run.folder))
        held.enter_context(full_disk_explained(run.folder))
        for stage in map(manifest.stages.__getitem__, names):
            if stage.name not in jobs:
                logger.info("%s: already finished.", stage.name)
            else:
                with _config_saved(jobs[stage.name].target.run):
                    _run_job(manifest, stage, jobs[stage.name])
            if is_main:
                _wrap_up(manifest, stage)
                show(manifest.results(stage))
            _wait_for_everyone()
        if is_main and not has_summary(run.folder):
            manifest.write_summary()


def _manifest_for(run: Run, names: Sequence[str]) -> Manifest:
    """`evaluate` measures what the command makes, or by itself, what the run has."""
    manifest = Manifest(run)
    finished = (name for name, stage in manifest.stages.items() if "results" in manifest.entry(stage))
    unread = unread_by_evaluate(run.config, names if len(names) > 1 else list(finished))
    return Manifest(run.with_fields(unread=unread)) if "evaluate" in names else manifest


def _run_job(manifest: Manifest, stage: Stage, job: Job) -> None:
    import torch

    from stepward.runtime.devices import distributed_state
    from stepward.runtime.resume_cache import resume_cache_in

    run = job.target.run
    task = f"going on to {run.config.ppo.total_episodes} episodes" if job.extends else stage.help
    logger.info("%s: %s.", stage.name, task)
    if is_first_process():
        _begin(manifest, stage, job)
    distributed_state().wait_for_everyone()
    start, advice = time.monotonic(), partial(out_of_memory_advice, run.config, stage.name)
    with resume_cache_in(run.unfinished(stage.name)), full_memory_explained(stage.name, advice):
        results = pkgutil.resolve_name(stage.function)(run)
    if is_first_process():
        earlier = manifest.entry(stage)["seconds"] if run.staging == run.unfinished("ppo-longer") else 0
        job.target.finish(stage, results, earlier + time.monotonic() - start)
        swap(manifest, stage)
    gc.collect()  # a trainer and its model refer to each other
    torch.cuda.empty_cache()  # for the next stage's graphs, and for a sweep's other workers


def _begin(manifest: Manifest, stage: Stage, job: Job) -> None:
    for attempt in attempts(manifest, stage):
        if job.afresh or attempt.outputs != job.target.outputs:
            manifest.clear_resume_cache(stage)  # it is that attempt's
            drop(attempt, stage)
    if job.afresh and job.extends:
        link_checkpoints(manifest, job.target)
    if not job.afresh and (damage := job.target.damage(stage)):
        logger.warning("%s: %s, and is made again from the checkpoint.", stage.name, damage)
    job.target.begin(stage, afresh=job.afresh and not job.extends)
    if job.target.run.staging:
        logger.info("%s: the earlier result stays until the one in %s is whole.", stage.name, job.target.outputs)
    manifest.write_summary()


def _end_swaps(manifest: Manifest) -> None:
    for stage in manifest.stages.values():
        if swap(manifest, stage):
            _wrap_up(manifest, stage)


def _wrap_up(manifest: Manifest, stage: Stage) -> None:
    """The resume cache goes last, so that after a stop in here, the next command does the rest."""
    if manifest.run.unfinished(stage.name).exists() and not attempts(manifest, stage):
        from stepward.pipeline.model_cards import write_cards

        manifest.write_summary()
        write_cards(manifest, stage)
        manifest.clear_resume_cache(stage)


@contextmanager
def _config_saved(run: Run) -> Iterator[None]:
    """A stage that refuses to replace the earlier result leaves the config and the summary of that result."""
    paths = [run.folder / "config.yaml", run.folder / "summary.json"] if run.staging and is_first_process() else []
    earlier = {path: path.read_text("utf-8", "replace") for path in paths if path.is_file()}
    if is_first_process():
        save_config(run.config, run.folder / "config.yaml")
    try:
        yield
    except InputError:
        for path, text in earlier.items():
            write_text(path, text)
        raise


def _wait_for_everyone() -> None:
    if not is_only_process():
        from stepward.runtime.devices import distributed_state

        distributed_state().wait_for_everyone()


@contextmanager
def run_folder_lock(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        with full_disk_explained(folder):
            folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
    except Timeout as error:
        raise InputError(f"Another run is writing to {folder}. Wait, or choose another --run_dir.") from error
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Choose another --run_dir.") from error
    try:
        yield
    finally:
        lock.release()
