"""The reward models that a run uses: its own, or those that its config names."""

from pathlib import Path
from typing import Any

from rewards.checkpoints import Checkpoint
from rewards.models import ORM, PRM
from stepward.config import Config
from stepward.run import Run


def load_prm(run: Run) -> PRM:
    return named_prm(run.config.prm.trained or run.folder / "prm", run.config)


def load_orm(run: Run) -> ORM:
    return ORM.load(run.config.orm.trained or run.folder / "orm", run.config.precision)


def named_prm(name: str | Path, config: Config) -> PRM:
    return PRM.load(name, config.precision, **_published(config))


def find_model(config: Config, folder: Path, kind: str) -> str | None:
    """The name of a run's PRM or ORM, or None if its config names none and none has been trained."""
    saved = str((folder / kind).resolve()) if any((folder / kind).glob("[!.]*")) else None
    return getattr(config, kind).trained or saved


def check_trained(run: Run) -> None:
    """Fail now, and without reading weights, if a model that the config names will not load later."""
    for kind in ("prm", "orm"):
        if getattr(run.config, kind).trained:
            open_trained(run.config, kind)


def open_trained(config: Config, kind: str) -> Checkpoint:
    """The model that `prm.trained` or `orm.trained` names, without its weights."""
    return Checkpoint.open(getattr(config, kind).trained, kind, **(_published(config) if kind == "prm" else {}))


def _published(config: Config) -> dict[str, Any]:
    return {name: getattr(config.prm, name) for name in ("convention", "separator", "trust_remote_code")}
