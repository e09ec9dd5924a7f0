import json

import pytest
from filelock import FileLock

from rewards import ORM, PRM
from tests.end_to_end.commands import call, lines
from tests.parts import bpe_tokenizer, random_model

PROBLEMS = "".join(json.dumps({"question": f"Q{n}", "answer": "1"}) + "\n" for n in range(30))
FILES = {
    "empty.jsonl": "",
    "problems.jsonl": PROBLEMS,
    "questions.csv": "question\n" + "".join(f"Q{n}\n" for n in range(30)),
    "long.jsonl": json.dumps({"question": "q", "steps": ["a"] * 2001, "labels": [1] * 2001}),
    "typo.yaml": "ppo:\n  kl_coeff: 1\n",
    "hollow/config.json": '{"model_type": "llama"}',
}
REAL = "run --config small --data.train problems.jsonl"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run --data.train missing.jsonl", "missing.jsonl"),
        ("run --data.test missing.jsonl", "missing.jsonl"),
        ("run --data.train empty.jsonl", "empty.jsonl"),
        ("inspect long.jsonl", "line 1: the solution has 2,001 steps"),
        ("score long.jsonl", "line 1: the solution has 2,001 steps"),
        ("path launch/none.yaml", "launch/ddp.yaml"),
        ("path launch/ddp.yaml launch/zero3.yaml", "does not take launch/zero3.yaml"),
        ("run --config missing.yaml", "no config file missing.yaml"),
        ("run --config typo.yaml", "Did you mean ppo.kl_coef?"),
        ("run --ppo.total_episode 5", "Did you mean ppo.total_episodes?"),
        ("run --ppo.total_episodes many", "ppo.total_episodes"),
        ("run --until nowhere", "--until"),
        ("run stray", "stray"),
        (f"{REAL} --model.model_name_or_path ./nowhere", "Set model.model_name_or_path"),
        (f"{REAL} --model.model_name_or_path ./hollow", "no .safetensors weights"),
        ("run --orm.model_name_or_path ./nowhere", "Set orm.model_name_or_path"),
        ("run --data.train problems.jsonl", "has no worked solutions"),
        (f"{REAL} --label.labeller exact", "is no arithmetic chain"),
        ("run --config small --data.train questions.csv", "needs gold answers"),
        (
            "ppo --config small --data.train questions.csv --prm.trained exact --reward.orm_weight 0",
            "filter_groups false",
        ),
        ("train-prm", "stepward run --until train-prm"),
        ("warmup --config small", "has no warmup stage"),
        ("score problems.jsonl", "has no solution"),
        ("grade problems.jsonl", "has no gold"),
        ("grade empty.jsonl", "has no rows"),
    ],
)
def test_bad_input_exits_with_2_and_one_message_before_any_work(stepward, tmp_path, command, message):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    status, output, errors = stepward(*command.split())
    assert (status, output) == (2, "")
    assert errors.count("stepward: ") == 1
    assert message in errors.splitlines()[-1]
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("architecture", "flags", "message"),
    [
        ("granite", [], "no token classifier for granite"),
        ("llama", ["--prm.use_peft", "true", "--prm.lora_target_modules", "[mlp]"], "Set prm.lora_target_modules"),
        ("llama", ["--prm.use_peft", "true", "--prm.lora_frozen_blocks", "99"], "must leave a block"),
        ("llama", ["--sampling.response_length", 5000], "the model reads at most 2048"),
    ],
)
def test_a_model_that_would_fail_later_is_refused_now(stepward, tmp_path, architecture, flags, message):
    random_model(architecture, 400).save_pretrained(tmp_path / "model")
    bpe_tokenizer().save_pretrained(tmp_path / "model")
    status, _, errors = stepward("run", "--model.model_name_or_path", "model", "--data.chains.count", 50, *flags)
    assert status == 2
    assert message in errors
    assert not (tmp_path / "runs").exists()


def test_a_hub_model_that_is_not_there_is_one_message(tmp_path):
    done = call("stepward", "run", "--prm.model_name_or_path", "nobody/nothing", cwd=tmp_path, check=False)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert "nobody/nothing cannot be loaded" in done.stderr


def test_a_second_writer_is_refused(run_dir, stepward):
    with FileLock(run_dir / ".lock"):
        status, _, errors = stepward("ppo", "--run_dir", run_dir, "--overwrite")
    assert status == 2
    assert "Another run is writing" in errors
    assert (run_dir / "ppo/final").is_dir()


def test_help_needs_no_torch_and_explains_the_settings(tmp_path):
    done = call("stepward", "ppo", "--help", cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")
    assert "Lambda of GAE" in done.stdout
    assert "jsonargparse" in done.stderr
    assert "torch" not in done.stderr


def test_grade_adds_the_answer_and_the_verdict_and_prints_no_escape_codes(stepward, tmp_path):
    rows = [
        {"id": 7, "gold": 0.75, "response": "\x1b[2J\x9b[red]\nAnswer: 3/4"},
        {"gold": "3", "response": "Answer: 4"},
        {"gold": "3", "response": ""},
    ]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    _, output, _ = stepward("grade", "rows.json")
    added = [("3/4", True), ("4", False), (None, False)]
    assert lines(output) == [row | {"answer": a, "is_correct": c} for row, (a, c) in zip(rows, added, strict=True)]
    assert output.replace("\n", "").isprintable()


def test_inspect_prints_problems_as_they_are_read(stepward, tmp_path):
    (tmp_path / "mine.csv").write_text("Question;Answer\nHalf of 5?;2,5\n")
    assert lines(stepward("inspect", "mine.csv")[1]) == [
        {"id": "1", "question": "Half of 5?", "answer": "2.5", "solution": None}
    ]


def test_score_gives_the_saved_models_scores_for_text_or_steps(launched, stepward, tmp_path):
    folder, steps = launched[0], ["41+3=44", "Answer: 44"]
    rows = [{"question": "41+3", "text": "41+3=44\n\nAnswer: 44", "tag": 1}, {"question": "41+3", "steps": steps}]
    (tmp_path / "rows.json").write_text(json.dumps([*rows, {"question": "41+3", "text": ""}]))
    (step_scores,) = PRM.load(folder / "prm", "float32").score(["41+3"], [steps])
    (outcome,) = ORM.load(folder / "orm", "float32").score(["41+3"], [steps])

    *scored, empty = lines(stepward("score", "rows.json", "--run_dir", folder)[1])
    for row, given in zip(scored, rows, strict=True):
        assert row.items() >= given.items()
        assert row["step_scores"] == pytest.approx(step_scores, abs=1e-5)
        assert [row["prm_score"], row["orm_score"]] == pytest.approx([sum(step_scores) / 2, outcome], abs=1e-5)
    assert (empty["step_scores"], empty["prm_score"]) == ([], 0)

    named = lines(stepward("score", "rows.json", "--prm", folder / "prm")[1])[0]
    assert (named["prm_score"], named["orm_score"]) == (pytest.approx(scored[0]["prm_score"], abs=1e-5), None)
    assert "has no reward model" in stepward("score", "rows.json")[2]


@pytest.mark.parametrize("strategy", ["prm", "orm", "weighted", "calibrated"])
def test_score_picks_among_a_users_samples(launched, stepward, tmp_path, strategy):
    responses = [f"41+3={answer}\nAnswer: {answer}" for answer in (9, 44, 71)]
    (tmp_path / "rows.json").write_text(json.dumps({"question": "41+3", "responses": responses}))
    command = ("score", "rows.json", "--run_dir", launched[0])
    best = max(lines(stepward(*command)[1]), key=lambda row: row["orm_score" if strategy == "orm" else "prm_score"])
    (picked,) = lines(stepward(*command, "--strategy", strategy)[1])
    assert picked["response"] in ([best["response"], responses[0]] if strategy == "calibrated" else [best["response"]])


def test_inspect_takes_column_names_and_reports_repeats(stepward, tmp_path):
    (tmp_path / "de.csv").write_text("Aufgabe,Ergebnis\n1+1,2\n2+2,4\n1 + 1,3\n")
    assert "--data.question_column" in stepward("inspect", "de.csv")[2]
    _, out, err = stepward("inspect", "de.csv", "--data.question_column", "Aufgabe", "--data.answer_column", "Ergebnis")
    assert [row["answer"] for row in lines(out)] == ["2", "4", "3"]
    assert "'1' has '2', and '3' has '3'" in err


def test_grade_takes_a_worked_solution_as_gold(stepward, tmp_path):
    (tmp_path / "rows.jsonl").write_text(json.dumps({"gold": "She has 3*6=18\n#### 18", "response": "Answer: 18"}))
    assert lines(stepward("grade", "rows.jsonl")[1])[0]["is_correct"] is True


def test_grade_uses_a_row_s_options_without_a_flag(stepward, tmp_path):
    layouts = [{"options": ["even", "odd"]}, {"question": "What is 4?\n(A) even\n(B) odd"}]
    rows = [row | {"gold": "A", "response": f"Answer: {answer}"} for row in layouts for answer in ("even", "(A) odd")]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    assert [row["is_correct"] for row in lines(stepward("grade", "rows.json")[1])] == [True, False] * 2


def test_a_run_whose_config_does_not_load_still_gets_its_report(stepward, run_dir):
    (run_dir / "config.yaml").write_text("lost: 1")
    (run_dir / "report.html").unlink()
    assert stepward("report", "--run_dir", run_dir)[0] == 0
    assert (run_dir / "report.html").is_file()
