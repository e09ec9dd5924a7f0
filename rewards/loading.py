"""The reward models that a run uses: its own, or those that its config names."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from rewards.checkpoints import Checkpoint
from rewards.judges import StepJudge
from rewards.models import ORM, PRM
from rewards.scorers import StepScorer
from stepward.config import Config
from stepward.config.reward_models import is_judge
from stepward.records import Problem
from stepward.run import Run


def load_prm(run: Run) -> StepScorer:
    return named_prm(run.config.prm.trained or run.folder / "prm", run.config, _problems(run))


def load_orm(run: Run) -> ORM:
    return ORM.load(run.config.orm.trained or run.folder / "orm", run.config.precision)


def named_prm(name: str | Path, config: Config, problems: Iterable[Problem] = ()) -> StepScorer:
    """A model, or a program, which is given the one of `problems` that it judges."""
    if isinstance(name, str) and is_judge(name):
        return StepJudge(name, config, problems)
    return PRM.load(name, config.precision, **_published(config))


def check_trained(run: Run) -> None:
    """Fail now, and without reading weights, if a model that the config names will not load later."""
    for kind in ("prm", "orm"):
        if kind == "prm" and is_judge(run.config.prm.trained):
            load_prm(run).score([problem.full_question for problem in run.problems.train[:1]], [["Answer: 1"]])
        elif getattr(run.config, kind).trained:
            open_trained(run.config, kind)


def open_trained(config: Config, kind: str) -> Checkpoint:
    """The model that `prm.trained` or `orm.trained` names, without its weights."""
    return Checkpoint.open(getattr(config, kind).trained, kind, **(_published(config) if kind == "prm" else {}))


def _problems(run: Run) -> Iterator[Problem]:
    """They are read only if a function asks for them."""
    yield from chain(run.problems.all, *run.problems.more_tests.values())


def _published(config: Config) -> dict[str, Any]:
    return {name: getattr(config.prm, name) for name in ("convention", "separator", "trust_remote_code")}
