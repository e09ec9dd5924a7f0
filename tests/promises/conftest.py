import pytest

from tests.end_to_end.conftest import launched, run_dir, stepward  # noqa: F401
from tests.promises.program import released_run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The released run, to read only."""
    return released_run("finished", tmp_path_factory.mktemp("released") / "run")


@pytest.fixture(autouse=True)
def away_from_the_checkout(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "disabled")
