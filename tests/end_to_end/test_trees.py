"""Tree rollouts, and a program in the PRM's place, through the commands."""

import json

from tests.end_to_end.commands import lines, summary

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
