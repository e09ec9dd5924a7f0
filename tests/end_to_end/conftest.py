import shutil

import pytest

from stepward.cli import main
from tests.end_to_end.commands import QUICK, ROOT, call


@pytest.fixture(scope="session")
def launched(tmp_path_factory):
    """A whole run, made by `accelerate launch rl/ppo.py` in a folder that has a rewards.py of its own."""
    home = tmp_path_factory.mktemp("home")
    (home / "quick.yaml").write_text(QUICK)
    (home / "rewards.py").write_text("raise SystemExit('the wrong rewards was imported')")
    done = call("accelerate", "launch", ROOT / "rl/ppo.py", "--config", "quick.yaml", cwd=home)
    return home / "runs/quick", done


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
