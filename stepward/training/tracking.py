"""Where the metrics go: a wandb run that asks nothing, and the other trackers that transformers knows."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import wandb
from transformers import TrainerCallback, TrainerControl, TrainerState
from transformers.integrations import INTEGRATION_TO_CALLBACK
from wandb.sdk.lib.wbauth import authenticate_session

from stepward.config import Config
from stepward.errors import InputError
from stepward.runtime.seeds import derive_seed
from stepward.utils.files import write_text

logger = logging.getLogger(__name__)

_LONGEST_JOB_TYPE = 64  # characters, at wandb
_open: list[wandb.Run] = []  # `wandb.run` cannot tell: a disabled run stays there when it is finished


@contextmanager
def wandb_run(
    config: Config, folder: Path, name: str, moves_to: Path | None = None, cell: tuple[str, int] | None = None
) -> Iterator[wandb.Run]:
    """A new run, the one of this name that was stopped here, or the open one: a sweep opens it, to name it.

    If `folder` is a staging folder, `moves_to` is where it will be when the user comes to upload the run.
    A sweep gives the label of the run's `cell` and its seed, by which wandb can then group the runs.
    """
    if _open:
        yield _open[0]
        return
    note = folder / "wandb" / f"unfinished-{derive_seed(name):x}"
    if not note.is_file() or not note.stat().st_size:
        write_text(note, secrets.token_hex(4))
    run_id = None if "WANDB_RUN_ID" in os.environ else note.read_text(encoding="utf-8")  # an agent gives its own

    # Where a sweep's seeds vary PPO alone, the config's own `seed` is the same in all of them.
    in_sweep = {"cell": cell[0], "seed": cell[1], "run_seed": config.seed} if cell else {}

    def start(mode: str) -> wandb.Run:
        return wandb.init(
            project=config.wandb.project or os.environ.get("WANDB_PROJECT", "stepward"),
            entity=config.wandb.entity,
            name=os.environ.get("WANDB_NAME", name),
            dir=os.environ.get("WANDB_DIR", folder),
            config=asdict(config) | in_sweep,
            job_type=cell[0][:_LONGEST_JOB_TYPE] if cell else None,
            resume="allow" if run_id and mode == "online" else None,
            id=run_id,
            settings=wandb.Settings.model_validate({"mode": mode, "silent": True, "console": "off"}),
        )

    try:
        run = start(wandb_mode(config.wandb.mode) if "wandb" in config.trackers else "disabled")
    except wandb.Error as error:
        logger.warning("wandb did not start (%s), so it goes on offline.", error)
        run = start("offline")
    if run.offline:
        files = Path(run.dir).parent
        if moves_to and files.is_relative_to(folder):
            files = moves_to / files.relative_to(folder)
        logger.info("wandb is offline. To upload: wandb login && wandb sync %s", files)
    elif not run.disabled:
        logger.info("The curves are at %s", run.url)
    _open.append(run)
    try:
        yield run
        note.unlink(missing_ok=True)
    finally:  # `with run` would print a traceback, also for an error that has a message of its own
        with wandb_faults_tolerated():
            run.finish(exit_code=int(note.exists()))
        _open.clear()


@contextmanager
def wandb_faults_tolerated() -> Iterator[None]:
    """A signal to a whole job ends wandb's own process too, and the checkpoint that follows must still be written."""
    try:
        yield
    except Exception as error:  # which kind depends on how far its process got
        logger.warning("wandb failed (%s). The curves are in metrics.jsonl too.", error)


def wandb_mode(setting: str, verify: bool = False) -> str:
    """The mode to start in. wandb's own settings give the host, the key, and with "auto" the mode.

    With `verify`, the host is asked whether it takes the key.
    """
    settings = wandb.Settings()
    if folder := os.environ.get("WANDB_CONFIG_DIR"):
        settings.settings_system = str(Path(folder).expanduser() / "settings")
    settings.update_from_system_settings()  # what `wandb login --host`, `wandb offline` and `wandb disabled` wrote
    settings.update_from_env_vars(dict(os.environ))
    mode = settings.mode.replace("dryrun", "offline") if setting == "auto" else setting
    if mode in ("offline", "disabled"):
        return mode
    # `wandb.login` would call the server, and rewrite the user's settings.
    login = authenticate_session(
        host=settings.base_url, source="stepward", verify=verify, prompt=False, update_session=False
    )
    return mode if login else "offline"


class Trackers(TrainerCallback):
    """Sends PPO's metrics to the trackers in `report_to` other than wandb, with the episode as their step.

    They get numbers only. A resumed run is a new one to them, so it begins with the metrics so far.
    """

    def __init__(self, config: Config) -> None:
        self.callbacks = [_tracker(name) for name in config.trackers if name != "wandb"]

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        for callback in self.callbacks:
            callback.on_train_begin(args, state, control, model=more["model"].policy)
        for row in state.log_history:
            self.on_log(args, state, control, **more | {"logs": row})

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        if "episode" in (row := more["logs"]):
            numbers = {name: value for name, value in row.items() if isinstance(value, int | float)}
            for callback in self.callbacks:
                at_episode = replace(state, global_step=row["episode"])
                callback.on_log(args, at_episode, control, logs=numbers, model=more["model"].policy)

    def on_train_end(self, args: Any, state: TrainerState, control: TrainerControl, **more: Any) -> None:
        for callback in self.callbacks:
            callback.on_train_end(args, state, control, model=more["model"].policy)


def _tracker(name: str) -> TrainerCallback:
    if name not in INTEGRATION_TO_CALLBACK:
        raise InputError(f"report_to names {name!r}. Choose from {', '.join(INTEGRATION_TO_CALLBACK)}, or none.")
    try:
        return INTEGRATION_TO_CALLBACK[name]()
    except (ImportError, RuntimeError, ValueError) as error:
        reason = str(error).partition(". ")[0].rstrip(".")
        raise InputError(f"report_to names {name}, which cannot start: {reason}. Install it, or remove it.") from error
