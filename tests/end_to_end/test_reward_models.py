import json
import math
import shutil
from itertools import chain
from statistics import fmean

import pytest

from rewards import ORM, PRM
from rewards.label_splits import fingerprint, read_split_labels, split_validation
from stepward.config.loading import load_config
from stepward.run import Run
from tests.end_to_end.commands import lines, summary
from tests.rewards.conventions.test_published import QUESTION, STEPS, trl


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_training_saves_what_validation_chose_and_never_sees_the_held_out_problems(run_dir, stepward):
    flags = ["--prm.validation_share", 0.4, "--prm.class_weights", "true", "--prm.use_peft", "true"]
    flags += ["--prm.template", "{question}?", "--prm.separator", ";\\n", "--prm.eval_steps", 12]
    assert stepward("train-prm", "--run_dir", run_dir, "--overwrite", *flags)[0] == 0
    trained, prm = summary(run_dir)["train_prm"], PRM.load(run_dir / "prm")
    assert [check["step"] for check in trained["validation"]] == [12, 24, 30]
    (best,) = (check for check in trained["validation"] if check["step"] == trained["best_step"])
    assert (prm.threshold, vars(prm.scoring.calibration)) == (best["threshold"], best["calibration"])
    assert (prm.scoring.template, prm.scoring.separator) == ("{question}?", ";\n")
    assert (trained["examples"], len(prm.seen)) == (2 * 81, 135)  # of 150 problems, 15 are held out and 54 validate


@pytest.mark.parametrize("use_peft", ["true", "false"])
@pytest.mark.parametrize("kind", [PRM, ORM])
def test_the_saved_model_has_the_loss_that_validation_measured(run_dir, stepward, kind, use_peft):
    settings = {"use_peft": use_peft, "validation_share": 0.4, "max_steps": 10, "learning_rate": 0.01}
    flags = [f"--{kind.kind}.{key}={value}" for key, value in settings.items()]
    assert stepward(f"train-{kind.kind}", "--run_dir", run_dir, "--overwrite", *flags)[0] == 0
    trained, model = summary(run_dir)[f"train_{kind.kind}"], kind.load(run_dir / kind.kind, "float32")
    run = Run(load_config(run_dir / "config.yaml"), run_dir)
    validation = split_validation(read_split_labels(run)[0], 0.4, 300, run.config.data.seed)[1]
    real = [solution for solution in validation if solution.made is None]
    scores = model.probabilities(model.passes([s.question for s in real], [s.steps for s in real]))
    pairs = zip(chain(*scores), chain(*map(model.targets, real)), strict=True)
    loss = fmean(-math.log(score if label else 1 - score) for score, label in pairs if label is not None)
    (best,) = (check for check in trained["validation"] if check["step"] == trained["best_step"])
    assert loss == pytest.approx(best["loss"], abs=1e-4)


def test_three_problems_are_enough_and_one_class_is_refused(run_dir, stepward):
    def row(number, is_right):
        solution = {"problem_id": str(number), "question": f"1{number}+1", "text": "a", "steps": ["a"], "answer": None}
        verdicts = {"is_correct": is_right, "labels": [is_right], "outcome_label": None, "labeller": "test"}
        return solution | verdicts | {"truncated": False}

    write(run_dir / "labels.jsonl", [row(number, is_right) for number in range(3) for is_right in (True, False)])
    flags = ["--run_dir", run_dir, "--overwrite", "--prm.max_steps", 2, "--orm.max_steps", 2, "--prm.context", "false"]
    status, output, errors = stepward("run", "--until", "evaluate", *flags)
    assert status == 0
    assert "uncalibrated" in errors
    assert "few problems (1)" in output
    assert (summary(run_dir)["prm"]["count"], summary(run_dir)["prm"]["threshold"]) == (2, 0.5)

    made = [row(number, False) | {"made": "empty"} for number in range(3)]
    write(run_dir / "labels.jsonl", [*(row(number, True) for number in range(3)), *made])
    status, _, errors = stepward("train-prm", *flags)
    assert status == 2
    assert "every real label is 1. Raise generate.num_samples" in errors


def test_evaluate_leaves_out_and_reports_a_files_training_problems(run_dir, stepward, tmp_path):
    seen = PRM.load(run_dir / "prm").seen
    trained = next(row["question"] for row in lines(run_dir / "labels.jsonl") if fingerprint(row["question"]) in seen)
    steps = {"steps": ["1+1=2", "Answer: 3"], "final_answer_correct": False}
    rows = [{"problem": problem, "label": 1} | steps for problem in (trained, "1+1", "1 + 2")]
    write(tmp_path / "bench.jsonl", rows)
    write(tmp_path / "worked.jsonl", [{"question": "Eggs?", "answer": "She has 3 eggs.\n#### 3"}])
    flags = ["--run_dir", run_dir, "--overwrite", "--evaluate.foreign_steps", "worked.jsonl"]
    status, output, _ = stepward("evaluate", *flags, "--evaluate.files", "[bench.jsonl]")
    assert status == 0
    assert "Reward models on bench.jsonl" in output
    assert "Left out 1 solutions to problems that the model was trained on" in output

    prm, orm = summary(run_dir)["prm"], summary(run_dir)["orm"]
    assert [own["files"]["bench.jsonl"]["count"] for own in (prm, orm)] == [4, 2]
    assert (prm["overlap"], prm["probe"]["foreign"]["count"], prm["first_error"]["count"]) == (0, 30, 30)
    assert prm["probe"]["real_right"]["passed"] == pytest.approx(prm["recall"])
    assert prm["intervals"]["accuracy"][0] <= prm["accuracy"] <= prm["intervals"]["accuracy"][1]
    curves = json.loads((run_dir / "evaluation.json").read_text())
    assert sum(curves["prm"]["calibration"]["count"]) == prm["count"]

    status, _, errors = stepward("run", *flags, "--evaluate.files", "[absent.jsonl]", "--prm.max_steps", 1)
    assert (status, "absent.jsonl" in errors, "train-prm" in errors) == (2, True, False)


def test_a_published_prm_stands_in_for_the_runs_own(run_dir, stepward, tmp_path):
    expected = trl(tmp_path / "published").tolist()
    shutil.rmtree(run_dir / "prm")
    flags = ["--run_dir", run_dir, "--prm.convention", "trl", "--prm.separator", "\\n\\n"]
    write(tmp_path / "rows.jsonl", [{"question": QUESTION, "steps": STEPS}])
    for naming in ("--prm", "--prm.trained"):
        (row,) = lines(stepward("score", "rows.jsonl", *flags, naming, "published")[1])
        assert row["step_scores"] == pytest.approx(expected, abs=1e-5)

    assert stepward("run", "--until", "evaluate", "--overwrite", *flags, "--prm.trained", "published")[0] == 0
    assert (summary(run_dir)["prm"]["threshold"], (run_dir / "prm").exists()) == (0.5, False)
    status, _, errors = stepward("evaluate", "--run_dir", run_dir, "--overwrite", "--prm.convention", "auto")
    assert (status, "prm.convention" in errors) == (2, True)


@pytest.mark.parametrize(("key", "value"), [("orm.template", "Solve:"), ("prm.validation_share", 1)])
def test_a_setting_that_cannot_work_is_refused_at_once(stepward, key, value):
    status, _, errors = stepward("run", f"--{key}", value)
    assert (status, key in errors) == (2, True)
