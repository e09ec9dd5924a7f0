"""Tree rollouts, and a program in the PRM's place, through the commands."""

import json
import shutil

from rewards.labellers.exact import exact_labels
from tests.end_to_end.commands import lines, summary
from tests.parts import solution

JUDGE = "def is_sum(problem, steps):\n    return [0.9 if problem.answer in step else 0.1 for step in steps]\n"


def test_trees_keep_the_summarys_keys_and_the_report_draws_one(stepward, run_dir):
    keys, flags = set(summary(run_dir)["ppo"]), ["--run_dir", run_dir, "--ppo.rollouts", "tree", "--overwrite"]
    status, _, errors = stepward("run", "--for", "ppo", *flags)
    assert status == 0, errors
    assert set(summary(run_dir)["ppo"]) == keys
    assert all(row["tree/draws_per_step"] >= 4 for row in lines(run_dir / "ppo/metrics.jsonl"))
    page = (run_dir / "report.html").read_text()
    assert "A training tree" in page and "Searches that die" in page


def test_a_function_judges_steps_in_ppo_in_the_strategies_and_in_score(stepward, run_dir, tmp_path):
    (tmp_path / "judge.py").write_text(JUDGE)
    flags = ["--run_dir", run_dir, "--prm.trained", f"{tmp_path}/judge.py:is_sum"]
    status, _, errors = stepward("run", *flags, "--select.strategies", "[prm,beam,mcts,critic]", "--overwrite")
    assert status == 0, errors
    assert {score for row in lines(run_dir / "selection.jsonl") for score in row["step_scores"]} == {0.1, 0.9}
    assert "prm" not in summary(run_dir) and summary(run_dir)["outdated"] == []

    (tmp_path / "rows.jsonl").write_text(json.dumps({"question": "10+2", "gold": 12, "steps": ["10+2=12", "No."]}))
    assert lines(stepward("score", tmp_path / "rows.jsonl", *flags)[1])[0]["step_scores"] == [0.9, 0.1]

    (tmp_path / "judge.py").write_text(JUDGE.replace("0.9", "0.8"))
    status, _, errors = stepward("ppo", *flags)
    assert status == 2 and "changed" in errors


def test_sibling_labels_are_exact_and_give_each_step_of_a_tree_once(stepward, run_dir):
    independent = len(lines(run_dir / "solutions.jsonl"))
    status, _, errors = stepward(
        "run", "--until", "evaluate", "--run_dir", run_dir, "--label.siblings", 6, "--overwrite"
    )
    assert status == 0, errors
    rows = [row for row in lines(run_dir / "labels.jsonl")[independent:] if row["made"] is None]
    assert sum(row["labeller"] == "exact" for row in rows) == independent / 2  # one path for each problem
    steps = [
        (row["question"], tuple(row["steps"][: at + 1]), label)
        for row in rows
        for at, label in enumerate(row["labels"])
        if label is not None
    ]
    assert len(steps) == len(set(steps)) and {label for *_, label in steps} == {0, 1}
    for question, path, label in steps:
        assert exact_labels(solution("\n".join(path), question)).labels == (*[1] * (len(path) - 1), label)
    siblings = [row for row in rows if row["labeller"] == "sibling"]
    assert siblings and all(row["is_correct"] is row["outcome_label"] is None for row in siblings)
    assert summary(run_dir)["label"]["tokens"] > 0


def test_the_verdict_tells_how_often_a_search_dies_or_finds_an_invalid_solution(stepward, run_dir):
    def verdict(*flags):
        status, _, errors = stepward("verdict", "--run_dir", run_dir, "--ppo.rollouts", "tree", *flags)
        assert status == 0, errors
        return summary(run_dir)["verdict"]

    shutil.rmtree(run_dir / "ppo")
    (run_dir / "stages/ppo.json").unlink()
    lenient, strict = verdict("--reward.clip_threshold", 0), verdict("--reward.clip_threshold", 1)
    assert lenient["search"]["died"] == 0 and lenient["search"]["invalid"] > 0
    assert strict["search"] == {"count": 16, "died": 1, "invalid": None}
    assert "Most searches die" in str(strict["warnings"])
    assert verdict("--prm.trained", "exact", "--overwrite")["search"]["invalid"] == 0
    assert "search" not in verdict("--ppo.tree.attempts", 0, "--overwrite")
