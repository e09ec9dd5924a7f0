"""What a config can add to PPO, on a real run."""

from tests.end_to_end.commands import lines, summary, wandb_history

FUNCTIONS = """
def per_step(solution):
    return [0.25] * len(solution.steps)

def at_end(solution):
    return -2
"""


def test_own_functions_and_more_tests(stepward, run_dir, tmp_path):
    (tmp_path / "rewards.py").write_text(FUNCTIONS)
    (tmp_path / "more.csv").write_text("question,answer\n100+1,101\n100+2,102\n100+3,103\n")
    flags = ["--reward.step_function", "rewards.py:per_step", "--reward.outcome_function", "rewards.py:at_end"]
    status, out, err = stepward("ppo", "--run_dir", run_dir, "--overwrite", *flags, "--data.more_tests", "[more.csv]")
    assert status == 0, err
    for row in lines(run_dir / "ppo/metrics.jsonl"):
        assert (row["reward/step_function"], row["reward/outcome_function"]) == (row["response/steps"] / 4, -2)
    more = summary(run_dir)["ppo"]["more_tests"]["more.csv"]
    assert [more[when]["count"] for when in ("before", "after", "last")] == [3, 3, 3]
    assert "On more.csv: " in out


def test_a_function_that_is_not_there_is_refused_before_any_work_is_lost(stepward, run_dir):
    status, _, err = stepward("ppo", "--run_dir", run_dir, "--overwrite", "--reward.step_function", "no.py:f")
    assert status == 2
    assert "reward.step_function is no.py:f" in err
    assert (run_dir / "ppo/final").is_dir()


def test_an_alarm_reaches_the_terminal_wandb_and_the_summary_and_ends_the_run(stepward, run_dir):
    flags = ["--ppo.kl_limit", 1e-12, "--ppo.kl_estimator", "k3", "--ppo.alarm_window", 16]
    flags += ["--wandb.mode", "offline"]
    status, out, err = stepward("ppo", "--run_dir", run_dir, "--overwrite", *flags, "--ppo.stop_on", "[kl_runaway]")
    ppo = summary(run_dir)["ppo"]
    (alarm,) = (own for own in ppo["alarm_details"] if own["name"] == "kl_runaway")
    assert (status, ppo["episodes"], ppo["stopped_early"], alarm["update"]) == (0, 32, True, 2)
    assert "kl_runaway" in ppo["alarms"]
    assert all(alarm["evidence"] in text and alarm["remedy"] in text for text in (out, err))
    (log,) = run_dir.glob("ppo/wandb/offline-run-*/*.wandb")
    assert [row.get("alarm/kl_runaway") for row in wandb_history(log)] == [None, None, 1]
