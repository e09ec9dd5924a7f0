import os
import pickle
import shutil

import pytest
from filelock import FileLock

from stepward.cli import main
from tests.end_to_end.commands import QUICK, ROOT, call


@pytest.fixture(scope="session")
def launched(tmp_path_factory):
    """A whole run, made by `accelerate launch rl/ppo.py` and `stepward run`, in a folder with a user's rewards.py."""
    own = tmp_path_factory.getbasetemp()
    home = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "home"  # one for all workers
    with FileLock(home.with_suffix(".lock")):
        if not (outcome := home.with_suffix(".pickle")).exists():
            home.mkdir(exist_ok=True)
            (home / "quick.yaml").write_text(QUICK)
            (home / "rewards.py").write_text("raise SystemExit('the wrong rewards was imported')")
            done = call("accelerate", "launch", ROOT / "rl/ppo.py", "--config", "quick.yaml", cwd=home)
            assert not (home / "runs/quick/selection.jsonl").exists()
            rest = call("stepward", "run", "--config", "quick.yaml", cwd=home)
            done.stdout += rest.stdout
            outcome.write_bytes(pickle.dumps(done))
    return home / "runs/quick", pickle.loads(outcome.read_bytes())


@pytest.fixture
def run_dir(launched, tmp_path):
    """A copy of the run, to change."""
    return shutil.copytree(launched[0], tmp_path / "run", ignore=shutil.ignore_patterns("wandb"))


@pytest.fixture
def stepward(capsys, monkeypatch, tmp_path):
    """The command in this process, which saves importing torch. Returns status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WANDB_MODE", "disabled")

    def run(*arguments):
        capsys.readouterr()
        try:
            main(list(map(str, arguments)))
            status = 0
        except SystemExit as stop:
            status = stop.code
        return status, *capsys.readouterr()

    return run
