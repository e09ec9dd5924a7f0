"""Missing and cut files, and a full disk. The folders are the released runs, which need no training."""

import errno
import json
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stepward import load_config
from stepward.pipeline.manifest import Manifest
from stepward.run import Run
from tests.end_to_end.commands import ROOT, isolated, lines, summary
from tests.promises.program import ROW, released_run


def cut(path):
    data = path.read_bytes()
    path.write_bytes(data[: len(data) // 2].rstrip(b"}\n"))


def manifest_of(folder):
    return Manifest(Run(load_config(folder / "config.yaml"), folder))


@pytest.fixture
def finished(tmp_path):
    return released_run("finished", tmp_path / "run")


@pytest.fixture
def stopped(tmp_path):
    return released_run("stopped", tmp_path / "run")


@pytest.fixture
def rows(tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps(ROW))
    return tmp_path / "rows.jsonl"


def test_any_missing_or_cut_file_of_any_stage_is_named(finished):
    manifest, checked = manifest_of(finished), 0
    for stage in manifest.stages.values():
        manifest.finish(stage, manifest.results(stage), 0)  # which records the sizes
        for path in (finished / name for name in manifest.entry(stage)["files"]):
            whole = path.read_bytes()
            for spoil in (cut, lambda path: path.write_bytes(b""), Path.unlink) if whole else (Path.unlink,):
                spoil(path)
                assert str(path) in manifest.damage(stage) and not manifest.is_finished(stage)
                path.write_bytes(whole)
            checked += 1
        assert manifest.is_finished(stage)
    assert checked > 25


def test_a_user_s_edits_are_no_damage(finished):
    manifest = manifest_of(finished)
    for stage in manifest.stages.values():
        manifest.finish(stage, manifest.results(stage), 0)
    (finished / "labels.jsonl").write_text((finished / "labels.jsonl").read_text().splitlines()[0])
    (finished / "prm/config.json").write_text(json.dumps(json.loads((finished / "prm/config.json").read_text())))
    (finished / "ppo/notes.json").write_text("mine")
    assert all(map(manifest.is_finished, manifest.stages.values()))


@pytest.mark.parametrize(
    ("command", "name", "spoil"),
    [
        ("run", "ppo/final", shutil.rmtree),
        ("run", "labels.jsonl", cut),
        ("select", "orm/model.safetensors", Path.unlink),
        ("ppo", "warmup/tokenizer.json", cut),
        ("score rows.jsonl", "prm/model.safetensors", cut),
        ("score rows.jsonl", "orm/tokenizer.json", cut),
        ("score rows.jsonl", "config.yaml", Path.unlink),
        ("solve 47+8", "warmup/model.safetensors", cut),
    ],
)
def test_a_command_names_the_damaged_file_and_loses_nothing(finished, rows, stepward, command, name, spoil):
    spoil(finished / name)
    before = {path: path.stat().st_mtime_ns for path in finished.rglob("*.*")}
    status, output, errors = stepward(*command.split(), "--run_dir", finished)
    assert (status, output) == (2, "")
    assert str(finished / name) in errors and "Restore it" in errors
    assert {path: path.stat().st_mtime_ns for path in before} == before


@pytest.mark.parametrize("spoil", [cut, Path.unlink])
def test_export_names_a_damaged_file_of_the_policy(finished, stepward, spoil):
    spoil(weights := finished / "ppo/final/model.safetensors")
    status, _, errors = stepward("export", finished, "exported")
    assert status == 2 and str(weights) in errors and "stepward ppo --run_dir" in errors


@pytest.mark.parametrize("name", ["optimizer.pt", "critic.safetensors"])
def test_a_cut_file_of_a_checkpoint_is_named(stopped, stepward, name):
    cut(path := stopped / "ppo/checkpoint-8" / name)
    status, _, errors = stepward("ppo", "--run_dir", stopped)
    assert status == 2
    assert f"{path} is cut short" in errors and "delete the folder" in errors


def test_what_can_be_made_again_without_loss_is(stopped, stepward):
    for path in stopped.glob("unfinished/ppo/*.json"):
        cut(path)
    assert stepward("ppo", "--run_dir", stopped)[0] == 0
    weights, figures = (stopped / "ppo/final/model.safetensors").read_bytes(), summary(stopped)["ppo"]["after"]
    shutil.rmtree(stopped / "ppo/final")
    status, _, errors = stepward("ppo", "--run_dir", stopped)
    assert status == 0
    assert "ppo/final is missing" in errors and "checkpoint-16" in errors
    assert (stopped / "ppo/final/model.safetensors").read_bytes() == weights
    cut(stopped / "summary.json")
    assert stepward("ppo", "--run_dir", stopped)[0] == 0
    assert summary(stopped)["ppo"]["after"] == figures


def test_the_ppo_script_redoes_ppo_on_request(finished, stepward, monkeypatch):
    ran = []
    monkeypatch.setattr("rl.stage.ppo", lambda run: ran.append(run) or 1 / 0)
    monkeypatch.setattr("stepward.cli.run.report", lambda folder: None)
    monkeypatch.setattr(sys, "argv", ["ppo.py", "--run_dir", str(finished)])
    runpy.run_path(str(ROOT / "rl/ppo.py"), run_name="__main__")
    assert stepward("run", "--until", "ppo", "--overwrite", "--run_dir", finished)[0] == 0
    assert not ran
    sys.argv.append("--overwrite")
    with pytest.raises(ZeroDivisionError):
        runpy.run_path(str(ROOT / "rl/ppo.py"), run_name="__main__")
    assert len(ran) == 1 and (finished / "ppo/final").exists()


def test_cut_responses_are_blamed_on_their_key(finished, stepward):
    flags = ["--run_dir", finished, "--overwrite", "--sampling.response_length", 4, "--generate.num_problems", 8]
    status, _, errors = stepward("run", "--until", "train-prm", *flags)
    assert status == 2
    warning, error = (line for line in errors.splitlines() if "Raise sampling.response_length" in line)
    assert warning.startswith("generate: ") and "nothing to learn" in error


def test_a_full_disk_outside_a_stage_names_the_file(finished, stepward, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", no_room)
    status, _, errors = stepward("report", "--run_dir", finished)
    assert status == 1
    assert f"The disk of {finished / 'report.html'} is full" in errors
    assert not list(finished.glob("*report.html*"))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_standard_output_is_one_message(rows):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "stepward", "grade", rows]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, env=isolated())
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "standard output is full" in done.stderr


NOISY = """
import os, stepward.cli.run as run
from stepward.cli import main

def noisy(name):
    print("from Python")
    os.write(1, b"from C")
    return name

run.packaged_file = noisy
main(["path", "result"])
print("after")
"""


def test_standard_output_holds_results_alone():
    done = subprocess.run([sys.executable, "-c", NOISY], capture_output=True, text=True, env=isolated())
    assert done.stdout == "result\nafter\n"
    assert "from Python" in done.stderr and "from C" in done.stderr


@pytest.mark.slow
def test_score_prints_rows_alone_when_wandb_is_offline(finished, rows):
    command = [sys.executable, "-m", "stepward", "score", rows, "--run_dir", finished]
    done = subprocess.run(command, capture_output=True, text=True, env=isolated(WANDB_MODE="offline"))
    assert [row["question"] for row in lines(done.stdout)] == [ROW["question"]]
