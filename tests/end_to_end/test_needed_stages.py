"""A command runs the stages that its result depends on, and no others."""

import json
import runpy
import shutil
import subprocess
import sys

import pytest

from stepward import load_config
from stepward.stages import command_for, stages_for
from tests.end_to_end.commands import ROOT, isolated, summary

VERIFIER_ALONE = "--reward.prm_weight 0 --reward.orm_weight 0 --reward.checker_weight 1"
GIVEN_PRM = "--reward.orm_weight 0 --prm.trained someone/prm"


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        ("", "warmup generate label train-prm train-orm evaluate ppo"),
        (VERIFIER_ALONE, "warmup ppo"),
        ("--reward.orm_weight 0", "warmup generate label train-prm evaluate ppo"),
        ("--reward.orm_weight 0 --evaluate.models [orm]", "warmup generate label train-prm ppo"),
        (GIVEN_PRM, "warmup ppo"),
        (f"{GIVEN_PRM} --evaluate.files [rows.jsonl]", "warmup evaluate ppo"),
        (f"{GIVEN_PRM} --label.labeller file --label.file rows.jsonl", "warmup label evaluate ppo"),
    ],
)
def test_the_stages_that_ppo_needs(flags, names):
    config = load_config("tiny", flags.split())
    assert stages_for(config, "ppo") == names.split()
    assert command_for(config, "ppo") == "stepward run --for ppo"


def test_the_script_evaluates_the_model_that_it_uses_and_run_does_the_rest(run_dir, stepward, monkeypatch, capsys):
    measured = summary(run_dir)["prm"]
    for stage, output in {"train-orm": "orm", "ppo": "ppo"}.items():
        (run_dir / f"stages/{stage}.json").unlink()
        shutil.rmtree(run_dir / output)
    for name in ("stages/evaluate.json", "evaluation.json", "stages/select.json", *run_dir.glob("selection*")):
        (run_dir / name).unlink()
    flags = ["--run_dir", str(run_dir), "--reward.orm_weight=0", "--ppo.total_episodes=16"]
    monkeypatch.setattr(sys, "argv", ["ppo.py", *flags])
    monkeypatch.setattr("stepward.cli.run.report", lambda folder: None)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("rl.stage.ppo", lambda run: 1 / 0)
        runpy.run_path(str(ROOT / "rl/ppo.py"), run_name="__main__")
    assert "ROC-AUC" in capsys.readouterr().out  # before PPO began
    assert stepward("ppo", *flags)[0] == 0
    found = summary(run_dir)
    assert list(found["seconds"]) == ["warmup", "generate", "label", "train-prm", "evaluate", "ppo"]
    assert "orm" not in found and found["outdated"] == []
    assert found["prm"]["roc_auc"] == pytest.approx(measured["roc_auc"], abs=1e-3)

    assert stepward("run", "--until", "evaluate", "--run_dir", run_dir)[0] == 0
    assert "orm" in summary(run_dir) and summary(run_dir)["ppo"] == found["ppo"]
    assert stepward("run", "--for", "ppo", "--run_dir", run_dir)[2].count("already finished") == 6


def test_a_given_prm_is_measured_on_a_label_file_with_no_other_stage(launched, stepward, tmp_path):
    labels = tmp_path / "rows.jsonl"
    labels.write_text((launched[0] / "labels.jsonl").read_text())
    flags = ["--prm.trained", launched[0] / "prm", "--evaluate.files", f"[{labels}]", "--run_dir", "new"]
    status, output, errors = stepward("evaluate", *flags)
    assert status == 0, errors
    found = summary(tmp_path / "new")
    assert list(found["seconds"]) == ["evaluate"] and found["prm"]["files"][str(labels)]["count"] > 0
    assert "rows.jsonl" in output and "Reward models on held-out" not in output
    assert stepward("report", "--run_dir", "new")[0] == 0


def test_an_error_names_the_cheapest_way_on_and_needs_no_torch(tmp_path):
    code = "import sys\nfrom stepward.cli import main\ntry:\n    main()\nfinally:\n    print('torch' in sys.modules)"
    command = [sys.executable, "-c", code, "ppo", *VERIFIER_ALONE.split()]
    done = subprocess.run(command, cwd=tmp_path, env=isolated(), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "False\n") and "`stepward warmup`" in done.stderr
    assert not list(tmp_path.iterdir())


def test_plan_and_doctor_follow_the_same_graph(launched, stepward):
    flags = ["--config", launched[0] / "config.yaml", "--for", "ppo", "--json", "--reward.orm_weight=0"]
    expected = ["warmup", "generate", "label", "train-prm", "evaluate", "ppo"]
    assert list(json.loads(stepward("plan", *flags)[1])["stages"]) == expected
    status, output, errors = stepward("doctor", *flags, "--run_dir", "new")
    assert status == 0 and list(json.loads(output)["stages"]) == expected, errors
