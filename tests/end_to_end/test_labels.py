import json

import pytest

from stepward import load_config
from stepward.data.repeats import question_key
from stepward.data.splits import held_out_questions, load_splits
from tests.end_to_end.commands import lines, summary


def save(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def test_consensus_is_measured_against_exact_labels_and_a_reference(run_dir, stepward, tmp_path):
    test = load_splits(load_config(run_dir / "config.yaml").data).test
    rows = [{"problem": p.question, "steps": [f"{p.question}=7", "Answer: 7"], "label": 0} for p in test]
    reference = save(tmp_path / "people.jsonl", [*rows, rows[0] | {"problem": "No gold answer for this."}])
    flags = ["--label.labeller", "consensus", "--label.consensus", "[rollout, arithmetic]", "--label.rollout", "search"]
    flags += ["--label.reference", reference, "--label.reference_limit", 10]
    status, output, errors = stepward("label", "--run_dir", run_dir, "--overwrite", *flags)
    assert status == 0, errors

    result = summary(run_dir)["label"]
    assert result["agreement"]["rollout and arithmetic"]["steps"]["kappa"] > 0.8
    assert result["agreement"]["exact"]["steps"]["rate"] == 1
    located = result["agreement"]["reference"]["located"]
    assert located["rate"] == 1 and 0 < located["count"] <= 10  # a problem that is never solved has no labels
    assert result["tokens"] > 0 and result["reference"]["tokens"] > 0
    assert "Agreement with the exact labels" in output
    assert {row["question"] for row in lines(run_dir / "labels.jsonl")}.isdisjoint(p.question for p in test)


def test_branch_labels_sample_nothing_and_checked_equations_locate_more_errors(run_dir, stepward):
    located, unsolved = [], set()
    for is_checked in ("false", "true"):
        flags = "--label.labeller", "branch", "--label.check_equations", is_checked
        status, _, errors = stepward("label", "--run_dir", run_dir, "--overwrite", *flags)
        assert status == 0, errors
        result = summary(run_dir)["label"]
        assert result["tokens"] == 0 and result["steps"] > 0
        located.append(result["agreement"]["exact"]["located"]["count"])
        unsolved.add(result["unsolved"])
    assert len(unsolved) == 1 and unsolved != {0}
    assert located[0] < located[1]  # also on the problems that were never solved


def test_checked_equations_leave_exact_labels_alone(run_dir, stepward):
    before = lines(run_dir / "labels.jsonl")
    assert stepward("label", "--run_dir", run_dir, "--overwrite", "--label.check_equations", "true")[0] == 0
    assert lines(run_dir / "labels.jsonl") == before


def test_a_file_is_learned_without_test_problems_and_held_out_steps_stay_held_out(launched, stepward, tmp_path):
    def row(n):
        steps = [f"Take {n} + 1000 = {n + 1000}.", f"Answer: {n + 1000}"]
        return {"prompt": f"What is {n} and a lot?", "completions": steps, "labels": [True, True]}

    labels = save(tmp_path / "labels.jsonl", map(row, range(100, 160)))
    problems = [{"question": f"what is  {n} and a lot?", "answer": 0} for n in range(100, 110)]
    flags = ["--data.test", save(tmp_path / "test.jsonl", problems[:4]), "--data.holdout", 0.3]
    flags += ["--data.train", save(tmp_path / "train.jsonl", problems[4:]), "--run_dir", "run"]
    flags += ["--label.labeller", "file", "--label.file", labels, "--label.off_topic", 2]
    flags += ["--model.model_name_or_path", launched[0] / "warmup", "--warmup.source", "none"]
    status, _, errors = stepward("label", *flags)
    assert status == 0, errors
    assert "left out 6 rows" in errors  # 4 test problems, and 2 of validation

    rows = lines(tmp_path / "run/labels.jsonl")
    real = [row for row in rows if not row["made"]]
    assert [row["is_correct"] for row in real] == [False] * 4 + [None] * 50  # by the run's gold answers
    held_out = held_out_questions((row["question"] for row in rows), 0.3, seed=0)
    side = {row["question"]: question_key(row["question"]) in held_out for row in real}
    home = {step: row["question"] for row in real for step in row["steps"]}
    loans = {(side[home[row["steps"][-1]]], side[row["question"]]) for row in rows if row["made"] == "off_topic"}
    assert loans == {(True, True), (False, False)}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--label.labeller file", "there is no label.file"),
        ("--label.file people.jsonl", "would not read it"),
        ("--label.labeller file --label.file peple.jsonl", "Did you mean people.jsonl?"),
        ("--label.labeller consensus --label.consensus [rollout]", "two or more different"),
        ("--label.labeller rollout --label.reference people.jsonl", "whose gold answer rollouts need"),
        ("--label.reference people.jsonl", 'the labeller "exact" can judge'),
        ("--label.labeller consensus", "teacher"),
    ],
)
def test_bad_label_settings_are_refused_before_any_work(stepward, tmp_path, flags, message):
    save(tmp_path / "people.jsonl", [{"problem": "A story.", "steps": ["a"], "label": -1}])
    status, _, errors = stepward("run", "--until", "label", "--data.chains.count", 50, *flags.split())
    assert (status, (tmp_path / "runs").exists()) == (2, False)
    assert message in errors
