"""Released run folders open whole: a finished one has nothing to redo and trains for longer, a stopped one goes on."""

import json
import tarfile

import pytest
import torch
from safetensors.torch import load_file

from tests.manual import ROOT
from tests.promises.program import released_run, rows, stepward

LAST_RELEASE = "23ae85a.tar.xz"
ARCHIVES = sorted(path.name for path in (ROOT.parent / "shared/released").glob("*.tar.xz")) or [LAST_RELEASE]


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in (".lock", "report.html"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def assert_nothing_to_redo(folder):
    before = contents(folder)
    stepward("run", "--run_dir", folder)
    after = contents(folder)
    assert [name for name in before if after.get(name) != before[name]] == []
    assert (folder / "report.html").is_file()


def assert_goes_on(folder, updates, *flags):
    before, curves = contents(folder), rows((folder / "ppo/metrics.jsonl").read_text())
    stepward("run", "--run_dir", folder, *flags)
    after, summary = contents(folder), json.loads((folder / "summary.json").read_text())
    ppo_files = ("ppo/", "unfinished/", "stages/ppo.json", "summary.json", "config.yaml")
    assert [name for name in before if after.get(name) != before[name] and not name.startswith(ppo_files)] == []
    assert summary["ppo"]["updates"] == updates and summary["outdated"] == []
    longer = rows((folder / "ppo/metrics.jsonl").read_text())
    assert [row["update"] for row in longer] == list(range(1, updates + 1))
    assert 0 < len(curves) < updates and longer[: len(curves)] == curves
    return summary


def unpacked(shared, state, folder):
    with tarfile.open(shared / "released/686a966.tar.xz") as archive:
        archive.extractall(folder, (member for member in archive if state in member.name.split("/")), filter="data")
    return folder / state


def test_the_committed_finished_run_has_nothing_to_redo(tmp_path):
    assert_nothing_to_redo(released_run("finished", tmp_path / "run"))


def test_the_committed_stopped_run_goes_on_with_its_optimizer(tmp_path):
    folder = released_run("stopped", tmp_path / "run")
    assert_goes_on(folder, updates=4)
    (last,) = folder.glob("ppo/checkpoint-16")
    assert {state["step"].item() for state in torch.load(last / "optimizer.pt")["state"].values()} == {16}
    assert load_file(folder / "ppo/final/model.safetensors").keys() == load_file(last / "model.safetensors").keys()


def archived_runs(archive_path, folder):
    """The run folders of a release, each with PPO's results, which are None if it was stopped."""
    with tarfile.open(archive_path) as archive:
        archive.extractall(folder, filter="data")
    runs = {path.parent: json.loads(path.read_text()).get("ppo") for path in folder.glob("*/summary.json")}
    assert any(runs.values())
    return runs


def assert_trains_for_one_more_update(folder, ppo):
    episodes = ppo["episodes"] + ppo["episodes"] // ppo["updates"]
    longer = assert_goes_on(folder, ppo["updates"] + 1, "--ppo.total_episodes", episodes)["ppo"]
    assert longer["episodes"] == episodes and longer["before"]["accuracy"] == ppo["before"]["accuracy"]
    assert longer["last"]["accuracy"] > ppo["before"]["accuracy"] + 0.2


@pytest.mark.parametrize("archive", ARCHIVES)
def test_a_released_finished_run_has_nothing_to_redo(shared, archive, tmp_path):
    for folder, ppo in archived_runs(shared / "released" / archive, tmp_path).items():
        if ppo:
            assert_nothing_to_redo(folder)


@pytest.mark.parametrize(
    "archive", [pytest.param(name, marks=() if name == LAST_RELEASE else pytest.mark.slow) for name in ARCHIVES]
)
def test_a_released_finished_run_trains_for_longer_and_a_stopped_one_goes_on(shared, archive, tmp_path):
    for folder, ppo in archived_runs(shared / "released" / archive, tmp_path).items():
        if ppo:
            assert_trains_for_one_more_update(folder, ppo)
        else:
            finished = assert_goes_on(folder, updates=60)["ppo"]
            assert finished["after"]["accuracy"] > finished["before"]["accuracy"] + 0.2
