"""A command removes only what Stepward wrote, and an old result stays until the new one is whole."""

import json
import os
from pathlib import Path

import pytest

from rl.trainer import PPOTrainer
from stepward import InputError
from stepward.pipeline.manifest import Manifest
from stepward.training.checkpoints import new_checkpoint, prune
from stepward.utils.written import written_files
from tests.end_to_end.commands import summary

MINE = (
    *("ppo/final-3840/model.safetensors", "ppo/baseline_notes.txt", "ppo/README.md", "ppo/final/LICENSE"),
    *(
        "ppo/final/metrics.jsonl",
        "ppo/checkpoint-8/notes.txt",
        "ppo/checkpoint-8-best/config.json",
        "ppo/runs/plot.png",
    ),
    *("warmup/LICENSE", "prm/notes/today.md"),
)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "unfinished" not in path.parts)
    return {path: path.read_bytes() for path in files if path.name != ".lock"}


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


def test_every_file_that_a_run_writes_is_known_as_its_own_and_has_the_usual_mode(launched):
    os.umask(mask := os.umask(0))
    for output in (launched[0] / name for name in ("warmup", "prm", "orm", "ppo")):
        assert written_files(output) == sorted(path for path in output.rglob("*") if path.is_file())
        assert {path.stat().st_mode & 0o777 for path in output.rglob("*.safetensors")} == {0o666 & ~mask}


def test_a_users_files_outlast_training_for_longer_and_every_overwrite(run_dir, stepward):
    for name in MINE:
        (run_dir / name).parent.mkdir(parents=True, exist_ok=True)
        (run_dir / name).write_text(name)
    (reward := run_dir / "ppo/reward.py").write_text("def length(solution):\n    return len(solution.text) / 100")
    for command in (
        "ppo --ppo.total_episodes 80 --ppo.save_total_limit 1",
        f"ppo --overwrite --ppo.total_episodes 16 --reward.outcome_function {reward}:length",
        "train-prm --overwrite --prm.max_steps 2",
        "warmup --overwrite --warmup.max_steps 2",
    ):
        status, _, errors = stepward(*command.split(), "--run_dir", run_dir)
        assert status == 0, errors
        assert [(run_dir / name).read_text() for name in MINE] == list(MINE) and reward.is_file()
        assert not (run_dir / "unfinished").exists()
    assert [path.parent.name for path in run_dir.glob("ppo/checkpoint-*/optimizer.pt")] == ["checkpoint-4"]
    assert not any(name in MINE for name in json.loads((run_dir / "stages/ppo.json").read_text())["files"])


def test_a_users_file_in_a_checkpoint_outlasts_it(tmp_path):
    for step in (1, 2, 1, 3):
        with new_checkpoint(tmp_path, step) as folder:
            (folder / "trainer_state.json").write_text(json.dumps({"global_step": step}))
        with (tmp_path / "checkpoint-1/notes.txt").open("a") as notes:
            notes.write(str(step))
        prune(tmp_path, 1, [])
    assert sorted(path.name for path in tmp_path.rglob("*.*")) == ["notes.txt", "trainer_state.json"]
    assert (tmp_path / "checkpoint-1/notes.txt").read_text() == "1213"


@pytest.mark.parametrize(
    ("stage", "function"),
    [
        ("warmup", "stepward.training.sft.warmup"),
        ("label", "rewards.labellers.stage.label"),
        ("train-prm", "rewards.training.stage.train_prm"),
        ("evaluate", "rewards.evaluation.stage.evaluate"),
        ("ppo", "rl.stage.ppo"),
    ],
)
def test_a_stage_that_refuses_leaves_the_run_as_it_was(run_dir, stepward, monkeypatch, stage, function):
    before = contents(run_dir)
    monkeypatch.setattr(function, raising(InputError("It did not start.")))
    flags = ["--overwrite", "--ppo.lam=0.5", "--run_dir", run_dir]
    assert stepward(stage, *flags)[0] == 2
    assert contents(run_dir) == before
    status, _, errors = stepward(stage, "--run_dir", run_dir)
    assert status == 0 and "already finished" in errors


@pytest.mark.parametrize("stage", ["warmup", "generate", "label", "train-orm", "evaluate", "select"])
def test_a_stage_writes_nothing_over_its_result_before_it_ends(run_dir, stepward, monkeypatch, stage):
    def stamps():
        kept = (path for path in contents(run_dir) if path.name not in ("config.yaml", "summary.json"))
        return {path: path.stat().st_mtime_ns for path in kept}

    before = stamps()
    monkeypatch.setattr(Manifest, "finish", raising(KeyboardInterrupt))
    less = {"warmup": "--warmup.max_steps=1", "train-orm": "--orm.max_steps=1", "select": "--select.num_problems=2"}
    assert stepward(stage, "--overwrite", "--run_dir", run_dir, less.get(stage, "--seed=0"))[0] == 130
    assert stamps() == before


def test_a_stopped_overwrite_keeps_the_old_policy_and_goes_on(run_dir, stepward, monkeypatch):
    earlier, results = contents(run_dir / "ppo"), summary(run_dir)["ppo"]
    with monkeypatch.context() as patch:
        patch.setattr(PPOTrainer, "load_best", raising(KeyboardInterrupt))
        assert stepward("ppo", "--run_dir", run_dir, "--overwrite", "--ppo.total_episodes=32")[0] == 130
    assert contents(run_dir / "ppo") == earlier and summary(run_dir)["ppo"] == results
    status, _, errors = stepward("ppo", "--run_dir", run_dir)
    assert status == 0 and "resuming from" in errors
    assert summary(run_dir)["ppo"]["episodes"] == 32 and not (run_dir / "ppo/checkpoint-16").exists()


def test_a_users_config_in_the_run_folder_is_not_replaced(stepward):
    Path("config.yaml").write_text("extends: tiny  # mine")
    status, _, errors = stepward("warmup", "--config", "config.yaml", "--run_dir", ".", "--overwrite")
    assert status == 2 and "config.yaml" in errors and Path("config.yaml").read_text().endswith("# mine")
