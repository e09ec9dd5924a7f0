import csv
import io
import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace

import psutil
import pytest
import yaml
from wandb.proto.wandb_internal_pb2 import ConfigItem, RunRecord
from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

from stepward.cli import main
from stepward.utils.files import digest, link
from tests.end_to_end.commands import QUICK, ROOT, call, lines, summary, wandb_history

FUNCTIONS = """
import itertools, os, pathlib, signal, traceback

calls = itertools.count()

def stop_once(solution):
    is_update = any(frame.name == "ppo_update" for frame in traceback.extract_stack())
    if is_update and next(calls) == 16 and not (mark := pathlib.Path("stopped")).exists():  # in the second update
        mark.touch()
        for process in (os.getppid(), os.getpid()):  # as a scheduler does
            os.kill(process, signal.SIGTERM)
    return 0.0

def fail(solution):
    raise ZeroDivisionError("no reward")
"""
SWEEP = """
config: quick.yaml
seeds: [0, 1]
baseline: checker
cells:
  - {name: =both}
  - {name: checker, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1, outcome_function: "rewards.py:stop_once"}}
"""
BROKEN = """
config: quick.yaml
cells:
  - {name: both}
  - {name: fails, reward.outcome_function: "rewards.py:fail"}
  - {name: checker, reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1, outcome_function: "rewards.py:stop_once"}}
"""


def sweep(*arguments):
    output, status = io.StringIO(), 0
    with redirect_stdout(output), redirect_stderr(io.StringIO()):
        try:
            main(["sweep", *arguments, "--run_dir", "out", "--workers", "1", "--devices", "cpu"])
        except SystemExit as stop:
            status = stop.code
    workers = [child for child in psutil.Process().children() if "stepward.sweep.worker" in child.cmdline()]
    return SimpleNamespace(status=status, output=output.getvalue(), workers=workers)


def rows(folder):
    return json.loads((folder / "sweep.json").read_text())


def entries(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("store/*/stages/*.json")}


@pytest.fixture(scope="module")
def swept(launched, tmp_path_factory):
    """A sweep that SIGTERM stops, and then another in the same folder, which has its cells and one that fails."""
    home = tmp_path_factory.mktemp("sweep")
    config = yaml.safe_load(QUICK) | {"warmup": {"source": "none"}, "generate": {"num_problems": 60, "num_samples": 2}}
    config["model"]["model_name_or_path"] = str(launched[0] / "warmup")
    config["prm"]["max_steps"], config["ppo"]["total_episodes"] = 3, 32
    files = {"quick.yaml": yaml.safe_dump(config), "rewards.py": FUNCTIONS, "sweep.yaml": SWEEP, "broken.yaml": BROKEN}
    for name, text in files.items():
        (home / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("WANDB_MODE", "offline")
        stopped = sweep("sweep.yaml")
        stopped.rows = rows(home / "out")
        stopped.saved = [path.parents[1] for path in home.glob("out/store/ppo-*/ppo/checkpoint-*")]
        stopped.saved = [folder for folder in stopped.saved if not (folder / "ppo/final").exists()]
        broken = sweep("broken.yaml", "--seeds", "0,1")
    return SimpleNamespace(home=home, stopped=stopped, broken=broken)


@pytest.fixture
def moved(swept, tmp_path):
    """A copy of the sweep in the working folder, under another name."""
    shutil.copytree(swept.home, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("wandb"))
    return (tmp_path / "out").rename(tmp_path / "moved")


def test_a_stopped_sweep_has_partial_results_and_leaves_no_worker(swept):
    assert (swept.stopped.status, swept.stopped.workers) == (143, [])
    both, checker = swept.stopped.rows
    assert (both["seeds"], both["pending"], checker["accuracy"], checker["pending"]) == ([0], [1], None, [0, 1])
    assert both["low"] < both["accuracy"] <= both["high"]


def test_a_stopped_worker_saves_its_stage_and_the_next_sweep_goes_on_from_there(swept):
    (folder,) = swept.stopped.saved
    assert "resuming from" in (folder / "log.txt").read_text()
    assert [row["episode"] for row in lines(folder / "ppo/metrics.jsonl")] == [16, 32]


def test_failed_cells_are_reported_and_do_not_end_the_others(swept):
    folder = swept.home / "out"
    both, fails, checker = rows(folder)
    assert (swept.broken.status, swept.broken.workers) == (1, [])
    assert [row["seeds"] for row in (both, fails, checker)] == [[0, 1], [], [0, 1]]
    assert [failure["seed"] for failure in fails["failed"]] == [0, 1]
    assert "Traceback" in (folder / fails["failed"][0]["log"]).read_text()
    assert "no reward" in swept.broken.output
    assert (folder / "report.html").is_file()


def test_the_rows_are_the_means_of_the_runs_which_share_their_stages(swept):
    folder = swept.home / "out"
    both, *_, checker = rows(folder)
    runs = [summary(folder / run) for run in both["runs"]]
    assert both["accuracy"] == pytest.approx(sum(run["ppo"]["after"]["accuracy"] for run in runs) / 2)
    assert both["roc_auc"]["prm"] == pytest.approx(sum(run["prm"]["roc_auc"] for run in runs) / 2)
    assert checker["roc_auc"] == both["roc_auc"]
    assert [run["outdated"] for run in runs] == [[], []]
    assert both["runs"][0] == swept.stopped.rows[0]["runs"][0]
    assert both["curve"]["episodes"] == [0, 32]
    assert len(list(folder.glob("store/train-prm-*"))) == 2
    assert (folder / both["runs"][0] / "prm/config.json").samefile(folder / checker["runs"][0] / "prm/config.json")
    assert "checker" in (folder / "sweep.svg").read_text()


def test_all_runs_are_in_one_wandb_group(swept):
    files = [path for path in swept.home.glob("out/wandb/offline-run-*/*.wandb") if wandb_history(path)]
    assert len({path.name for path in files}) == 4  # the one that was stopped goes on under its id
    assert all(RunRecord(run_group="out").SerializeToString() in path.read_bytes() for path in files)
    assert sum(RunRecord(job_type="checker").SerializeToString() in path.read_bytes() for path in files) >= 2


def test_a_sweep_from_a_runs_config_takes_its_stages_and_tells_wandb_each_seed(
    run_dir, stepward, tmp_path, monkeypatch
):
    monkeypatch.setenv("WANDB_MODE", "offline")
    (tmp_path / "mine.yaml").write_text("seed_key: ppo.seed\nseeds: [7]\ncells: [{name: mine, orm.max_steps: 2}]")
    flags = ["--config", run_dir / "config.yaml", "--ppo.total_episodes", 16, "--workers", 1, "--devices", "cpu"]
    assert stepward("sweep", "mine.yaml", *flags)[0] == 0
    ((row,), folder) = rows(tmp_path / "runs/mine"), tmp_path / "runs/mine"
    cell = folder / row["runs"][0]
    assert [(cell / kind / "config.json").samefile(run_dir / kind / "config.json") for kind in ("prm", "orm")] == [
        True,
        False,
    ]
    assert summary(cell)["outdated"] == [] and row["tokens"] > 0 and 0 < row["seconds"] < row["total_seconds"]
    (path,) = folder.glob("wandb/offline-run-*/*.wandb")
    for key, value in {"cell": '"mine"', "seed": "7"}.items():
        assert ConfigItem(key=key, value_json=value).SerializeToString() in path.read_bytes()


def test_a_moved_sweep_redoes_nothing_and_its_cells_are_ordinary_runs(moved, stepward, tmp_path):
    before = entries(moved)
    status, output, errors = stepward("sweep", "sweep.yaml", "--run_dir", moved, "--overwrite")
    assert (status, entries(moved)) == (0, before)
    assert "stages to make 0" in errors
    assert "=both" in output
    assert [row["cell"] for row in csv.DictReader((moved / "sweep.csv").open())] == ["'=both", "checker"]
    both, checker = rows(moved)
    assert (both["baseline"], checker["match"]) == ("checker", None)
    assert both["difference"]["paired"] and both["shared_stages"] == []
    assert both["difference"]["difference"] == pytest.approx(both["accuracy"] - checker["accuracy"])
    assert all("=both" in (moved / name).read_text() for name in ("sweep.md", "sweep.tex"))
    assert [pair["target"] for pair in both["match"]["seeds"]] == checker["validations"]

    cell = moved / rows(moved)[0]["runs"][1]
    (tmp_path / "rows.jsonl").write_text('{"question": "41+3", "steps": ["41+3=44"]}')
    assert 0 < lines(stepward("score", "rows.jsonl", "--run_dir", cell)[1])[0]["orm_score"] < 1
    assert stepward("report", "--run_dir", cell)[0] == 0
    assert "prm.roc_auc" in (cell / "prm/README.md").read_text()


def test_runs_from_one_policy_measure_it_once_and_get_the_figures_of_a_run_alone(moved, stepward, tmp_path):
    text = "config: quick.yaml\nseed_key: ppo.seed\nseeds: [5]\ncells: [{}, {ppo.temperature: 0.3}]"
    (tmp_path / "seeds.yaml").write_text(text)
    first = moved / rows(moved)[0]["runs"][0]
    assert stepward("sweep", "seeds.yaml", "--run_dir", moved, "--workers", 1, "--devices", "cpu")[0] == 0
    seeded = moved / rows(moved)[0]["runs"][0]
    logs = [path.read_text() for path in moved.glob("store/ppo-*/log.txt")]
    assert sum("ppo: before" in log for log in logs) == len(list(moved.glob("starts/*"))) == 3 < len(logs)
    assert summary(seeded)["ppo"]["before"] == summary(first)["ppo"]["before"]
    assert lines(seeded / "ppo/metrics.jsonl")[0]["samples"] != lines(first / "ppo/metrics.jsonl")[0]["samples"]

    shared = summary(seeded)["ppo"]
    shutil.rmtree(seeded / "ppo")
    assert stepward("ppo", "--run_dir", seeded)[0] == 0
    assert summary(seeded)["ppo"] == shared


def test_overwriting_in_a_cell_spares_the_others_and_is_not_lost_unasked(moved, stepward):
    ours, other = (moved / row["runs"][0] for row in rows(moved) if row["runs"])
    shutil.rmtree(ours / "prm")
    link(other / "prm", ours / "prm")  # as they were before they were copied
    before = digest(other / "prm")
    assert stepward("train-prm", "--run_dir", ours, "--prm.max_steps", 1, "--overwrite")[0] == 0
    assert digest(other / "prm") == before != digest(ours / "prm")

    status, _, errors = stepward("sweep", "sweep.yaml", "--run_dir", moved)
    assert status == 2
    assert "holds work of the train-prm stage" in errors
    assert stepward("sweep", "sweep.yaml", "--run_dir", moved, "--overwrite")[0] == 0
    assert (digest(ours / "prm"), summary(ours)["outdated"]) == (before, [])


@pytest.mark.parametrize(("lam", "new_stages"), [(0.5, 1), (None, 0)])
def test_a_trial_of_wandbs_agent_shares_the_stages_and_logs_the_metric(moved, stepward, monkeypatch, lam, new_stages):
    file = yaml.safe_load((ROOT / "configs/sweeps/wandb.yaml").read_text())
    values = {"seed": 1, "ppo.temperature": None} | ({"ppo.lam": lam} if lam else {})
    arguments = create_sweep_command_args({"args": {key: {"value": value} for key, value in values.items()}})["args"]
    swaps = {"tiny": "quick.yaml", "runs/trials": moved}
    command = [swaps.get(word, word) for word in file["command"][2:-1]]
    monkeypatch.setenv("WANDB_MODE", "offline")
    before = len(list(moved.glob("store/*")))
    assert stepward(*command, *arguments)[0] == 0
    assert len(list(moved.glob("store/*"))) == before + new_stages
    (path,) = moved.glob("wandb/offline-run-*/*.wandb")
    *updates, last = wandb_history(path)
    assert [row["episode"] for row in updates] == [0, 16, 32]
    assert last[file["metric"]["name"]] == max(updates[at]["validation/accuracy"] for at in (0, -1))


def test_a_cell_may_grow_trees_under_a_program_and_needs_no_labels(swept, tmp_path, monkeypatch):
    cell = {"name": "trees", "prm.trained": "exact", "reward.orm_weight": 0, "ppo.rollouts": "tree"}
    (tmp_path / "trees.yaml").write_text(yaml.safe_dump({"config": str(swept.home / "quick.yaml"), "cells": [cell]}))
    monkeypatch.chdir(tmp_path)
    assert sweep("trees.yaml", "--seeds", "0").status == 0
    (metrics,) = tmp_path.glob("out/store/*/ppo/metrics.jsonl")
    assert {path.stem for path in entries(tmp_path / "out")} == {"verdict", "ppo"}
    assert lines(metrics)[0]["tree/first_draw_passes"] > 0


def test_help_needs_no_torch(tmp_path):
    done = call("stepward", "sweep", "--help", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert "--workers" in done.stdout
    assert "torch" not in done.stderr
