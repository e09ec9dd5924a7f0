"""Runs that are stopped, killed, or run out of room, and then go on."""

import json
import math
import os
import random
import re
import shutil
import signal
import subprocess
import time
from itertools import pairwise
from unittest.mock import patch

import psutil
import pytest
import torch

from rewards.training.trainer import RewardModelTrainer
from rl.trainer import PPOTrainer
from stepward.models.engine.sampler import Sampler
from stepward.pipeline.runner import run_folder_lock
from stepward.training.checkpoints import last_checkpoint
from stepward.training.sft import _WarmupTrainer
from stepward.utils.files import digest
from tests.end_to_end.commands import BIN, QUICK, call, isolated, lines, start, summary, wait_until, wandb_history

RESULTS = (
    *("warmup", "solutions.jsonl", "labels.jsonl", "prm", "orm", "evaluation.json", "selection.jsonl"),
    *("selection_search.jsonl", "ppo/metrics.jsonl", "ppo/examples.jsonl", "ppo/final"),
)


def results(folder):
    assert not (folder / "unfinished").exists()
    figures = {key: value for key, value in summary(folder).items() if key != "seconds"}
    return {name: digest(folder / name) for name in RESULTS if (folder / name).exists()}, figures


def counting(owner, method, signal_at=None):
    """Count the calls of a method, and send this process SIGTERM in one of them."""
    original = getattr(owner, method)

    def counted(*arguments, **options):
        if spy.call_count == signal_at:
            os.kill(os.getpid(), signal.SIGTERM)
        return original(*arguments, **options)

    patcher = patch.object(owner, method, autospec=True, side_effect=counted)
    spy = patcher.start()
    return patcher, spy


def calls_of(stepward, arguments, owner, method, signal_at=None):
    patcher, spy = counting(owner, method, signal_at)
    try:
        status, _, errors = stepward(*arguments)
    finally:
        patcher.stop()
    assert status == (143 if signal_at else 0), errors
    return spy.call_count


@pytest.mark.parametrize(
    ("stage", "flags", "owner", "method", "signal_at", "redone"),
    [
        ("warmup", "--warmup.max_steps 25 --data.train_limit 150", _WarmupTrainer, "training_step", 13, 0),
        ("generate", "--sampling.batch_size 8", Sampler, "sample", 3, 1),
        ("label", "--label.labeller rollout --sampling.batch_size 16", Sampler, "sample", 2, 1),
        ("train-prm", "--prm.eval_steps 5 --prm.validation_share 0.5", RewardModelTrainer, "training_step", 17, 0),
        ("train-orm", "--orm.use_peft true", RewardModelTrainer, "training_step", 30, 0),
        ("select", "", Sampler, "sample", 4, 1),
        ("ppo", "--ppo.kl_target 0.1", PPOTrainer, "learn", 2, 0),
        ("ppo", "", PPOTrainer, "roll_out", 4, 1),
    ],
)
def test_a_stage_saves_on_a_signal_and_resumes_exactly(
    run_dir, stepward, stage, flags, owner, method, signal_at, redone
):
    stopped = shutil.copytree(run_dir, run_dir.parent / "stopped")
    command = [stage, *flags.split(), "--overwrite", "--run_dir"]
    unbroken = calls_of(stepward, [*command, run_dir], owner, method)
    first = calls_of(stepward, [*command, stopped], owner, method, signal_at)
    assert first + calls_of(stepward, [*command, stopped], owner, method) == unbroken + redone
    (files, figures), (expected_files, expected) = results(stopped), results(run_dir)
    assert files == expected_files
    for key in ("warmup", "train_prm", "train_orm"):  # a stop between two logs sums the losses in another order
        assert figures[key].pop("loss") == pytest.approx(expected[key].pop("loss"))
    assert figures == expected


def test_a_stopped_stage_is_not_replaced_unasked(run_dir, stepward):
    calls_of(stepward, ["train-orm", "--run_dir", run_dir, "--overwrite"], RewardModelTrainer, "training_step", 3)
    status, _, errors = stepward("train-orm", "--run_dir", run_dir, "--orm.max_steps", 5)
    assert status == 2
    assert "--overwrite" in errors
    assert last_checkpoint(run_dir / "unfinished/train-orm").name == "checkpoint-3"


def test_a_checkpoint_of_another_launch_is_refused(run_dir, stepward):
    shutil.rmtree(run_dir / "ppo")
    calls_of(stepward, ["ppo", "--run_dir", run_dir], PPOTrainer, "learn", 1)
    (note := run_dir / "ppo/checkpoint-4/launch.json").write_text('{"world_size": 2, "zero_stage": 3}')
    status, _, errors = stepward("ppo", "--run_dir", run_dir)
    assert status == 2
    assert "made with 2 processes and ZeRO stage 3" in errors
    note.unlink()  # a checkpoint without the note is of a launch without ZeRO
    assert "resuming from" in stepward("ppo", "--run_dir", run_dir)[2]


def test_ctrl_c_saves_and_the_wandb_run_goes_on(run_dir):
    command = ["ppo", "--run_dir", run_dir, "--overwrite", "--ppo.total_episodes", 320, "--ppo.save_steps", 99]
    shutil.rmtree(run_dir / "ppo")
    process = start("stepward", *command, cwd=run_dir, log=run_dir / "log")
    wait_until(lambda: (path := run_dir / "ppo/metrics.jsonl").exists() and path.read_text(), process)
    with pytest.raises(ValueError, match="Another run is writing"), run_folder_lock(run_dir):
        pass
    for child in psutil.Process(process.pid).children(recursive=True):  # wandb's, as a scheduler would
        child.kill()
    process.send_signal(signal.SIGINT)
    assert process.wait() == 130
    assert last_checkpoint(run_dir / "ppo").name == f"checkpoint-{4 * len(lines(run_dir / 'ppo/metrics.jsonl'))}"

    assert "resuming from" in call("stepward", *command, cwd=run_dir).stderr
    first, second = sorted(run_dir.glob("ppo/wandb/offline-run-*/*.wandb"))
    assert first.name == second.name  # the run's id
    assert [row["update"] for row in wandb_history(second) if row["episode"]] == list(range(1, 21))


@pytest.mark.parametrize(
    ("stage", "owner", "method", "folder", "last"),
    [
        ("train-prm", RewardModelTrainer, "compute_loss", "unfinished/train-prm", 4),
        ("ppo", PPOTrainer, "_all_reduce", "unfinished/ppo-new/ppo", 8),
    ],
)
def test_a_loss_that_is_not_finite_is_never_saved(run_dir, stepward, stage, owner, method, folder, last):
    original = getattr(owner, method)

    def spoiled(self, *arguments, **options):
        value = original(self, *arguments, **options)
        return value * torch.nan if self.state.global_step > last else value

    with patch.object(owner, method, spoiled):
        status, _, errors = stepward(stage, "--run_dir", run_dir, "--overwrite", "--prm.save_steps", 4)
    assert status == 1
    assert "Lower " in errors and "learning_rate" in errors
    assert last_checkpoint(run_dir / folder).name == f"checkpoint-{last}"
    assert stepward(stage, "--run_dir", run_dir)[0] == 0


def test_running_out_of_memory_gives_advice(run_dir, stepward):
    with patch.object(PPOTrainer, "learn", lambda *_, **__: torch.empty(1 << 50)):
        status, _, errors = stepward("ppo", "--run_dir", run_dir, "--overwrite")
    assert status == 1
    assert re.search(r"ppo stage ran out of memory.*ppo\.\w+", errors, re.DOTALL)
    assert "Traceback" not in errors


@pytest.mark.slow
def test_a_full_disk_stops_the_run_and_leaves_the_last_checkpoint(run_dir, stepward):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    checkpoint = sum(path.stat().st_size for path in (run_dir / "ppo/checkpoint-8").iterdir())
    shutil.rmtree(run_dir / "ppo")
    room = sum(path.stat().st_size + 4096 for path in run_dir.rglob("*")) + checkpoint * 3 // 2
    (disk := run_dir.parent / "disk").mkdir()
    script = f"""mount -t tmpfs -o size={room} tmpfs disk && cp -r run disk/ &&
        "$0" ppo --run_dir disk/run --overwrite --wandb.mode disabled; status=$?; cp -r disk/run moved; exit $status"""
    command = ["unshare", "-rm", "sh", "-c", script, BIN / "stepward"]
    done = subprocess.run(command, cwd=disk.parent, env=isolated(), capture_output=True, text=True)
    assert done.returncode == 1
    assert "The disk of disk/run/ppo is full" in done.stderr
    assert [path.name for path in (disk.parent / "moved/ppo").glob("*checkpoint*")] == ["checkpoint-8"]
    assert "resuming from moved/ppo/checkpoint-8" in stepward("ppo", "--run_dir", "moved")[2]


def saved(folder):
    """All that a run has saved for good: finished stages, checkpoints' steps, and parts of its journal."""
    entries = {path.stem for path in folder.glob("stages/*.json") if "seconds" in json.loads(path.read_text())}
    steps = {place.name: last_checkpoint(place) for place in [folder / "ppo", *folder.glob("unfinished/*")]}
    parts = {path: path.stat().st_mtime_ns for path in folder.glob("unfinished/*/*.json")}
    return entries, {name: path for name, path in steps.items() if path and name not in entries}, parts


def live(command, folder, seconds=math.inf):
    """Run for so many seconds of work, and then SIGKILL. They are the processor's, which other jobs do not change."""
    (log := folder.with_suffix(".log")).write_text("")
    process = start("stepward", *command, "--run_dir", folder, cwd=folder.parent, log=log)
    wait_until(lambda: re.search(r"^[a-z-]+: [A-Z]", log.read_text(), re.MULTILINE), process)  # a stage begins
    times = psutil.Process(process.pid).cpu_times
    begun, worked = sum(times()[:2]), 0.0
    while worked < seconds and process.poll() is None:
        if not (folder / "ppo/final").exists():  # the report and the exit are no work that a restart could resume
            worked = sum(times()[:2]) - begun
        time.sleep(0.01)
    process.kill()
    assert process.wait() == (0 if seconds == math.inf else -signal.SIGKILL), log.read_text()
    return worked, log.read_text()


def kill_at(moments, command, folder):
    """Nothing that was saved is lost or made again, so a restart redoes one interval at most."""
    for before, moment in pairwise([0, *sorted(moments)]):
        finished, checkpoints, parts = saved(folder)
        _, log = live(command, folder, moment - before)
        now_finished, now_checkpoints, now_parts = saved(folder)
        print(f"killed at {moment:.1f} s with {len(now_finished)} stages, {now_checkpoints}, {len(now_parts)} parts")
        assert finished <= now_finished
        for path, stamp in parts.items():
            assert path.parent.name in now_finished or now_parts[path] == stamp
        for stage, path in checkpoints.items():
            assert now_checkpoints.get(stage) == path or f"{stage}: resuming from {path}" in log


@pytest.mark.slow
@pytest.mark.parametrize(("config", "kills"), [("quick.yaml", 3), ("tiny", 20)])
def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(tmp_path, config, kills):
    (tmp_path / "quick.yaml").write_text(QUICK.replace("max_steps: 400", "max_steps: 100, save_steps: 20"))
    command, rng = ["run", "--config", config, "--wandb.mode", "disabled"], random.Random(0)
    seconds, _ = live(command, tmp_path / "unbroken")
    kill_at([rng.uniform(0, seconds) for _ in range(kills)], command, tmp_path / "killed")
    live(command, tmp_path / "killed")
    assert results(tmp_path / "killed") == results(tmp_path / "unbroken")
    assert (tmp_path / "killed/ppo/final/README.md").exists()
