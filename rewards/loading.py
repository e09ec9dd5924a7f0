"""The reward models that a run uses: its own, or those that its config names."""

from rewards.models import ORM, PRM
from stepward.run import Run


def load_prm(run: Run) -> PRM:
    return PRM.load(run.config.prm.trained or run.folder / "prm", run.config.precision)


def load_orm(run: Run) -> ORM:
    return ORM.load(run.config.orm.trained or run.folder / "orm", run.config.precision)
