"""The verdict on the reward, as the commands give it."""

from tests.end_to_end.commands import summary

NO_MODELS = ["--reward.prm_weight", 0, "--reward.orm_weight", 0]


def test_a_useless_reward_stops_ppo_until_one_key_overrides_that(launched, stepward, tmp_path):
    (tmp_path / "backwards.py").write_text("def reward(solution):\n    return -5.0 * solution.is_correct\n")
    folder, flags = tmp_path / "run", ["--config", launched[0] / "config.yaml", "--ppo.stop_on_verdict", "true"]
    flags += ["--warmup.source", "none", "--model.model_name_or_path", launched[0] / "warmup", *NO_MODELS]
    flags += ["--data.validation_limit", 100, "--reward.outcome_function", "backwards.py:reward"]

    status, output, errors = stepward("verdict", "--run_dir", folder, *flags)
    alone = summary(folder)["verdict"]
    assert (status, alone["result"], alone["ranking"]["roc_auc"]) == (2, "useless", 0), errors
    assert alone["evidence"] in output and not (folder / "ppo").exists()

    (folder / "report.html").unlink()
    status, _, errors = stepward("run", "--for", "ppo", "--run_dir", folder)
    assert status == 2 and alone["remedy"] in errors and "ppo.stop_on_verdict" in errors
    assert summary(folder)["verdict"] == alone and not (folder / "ppo/metrics.jsonl").exists()
    assert f"<h1>{alone['claim']}</h1>" in (folder / "report.html").read_text()

    # Other settings need no --overwrite after that, and a run that has begun is not stopped.
    for episodes, stops in ((32, "false"), (48, "true")):
        flags = ["--ppo.total_episodes", episodes, "--ppo.stop_on_verdict", stops]
        status, _, errors = stepward("ppo", "--run_dir", folder, *flags)
        assert status == 0 and alone["claim"] in errors, errors
        assert (summary(folder)["ppo"]["episodes"], summary(folder)["verdict"]) == (episodes, alone)


def test_a_finished_ppo_keeps_the_verdict_on_its_own_reward(run_dir, stepward):
    before = summary(run_dir)["verdict"]
    status, output, errors = stepward("verdict", "--run_dir", run_dir, *NO_MODELS, "--reward.checker_weight", 1)
    assert status == 0 and "cannot be judged" in output, errors
    assert set(before["parts"]) == {"prm", "orm", "step_scores"} and summary(run_dir)["verdict"] == before
