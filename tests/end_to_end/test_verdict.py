"""The verdict on the reward, as the commands give it."""

import pytest

from tests.end_to_end.commands import summary

NO_MODELS = ["--reward.prm_weight", 0, "--reward.orm_weight", 0]


@pytest.fixture
def backwards(launched, tmp_path):
    """The flags of a run whose reward pays for wrong answers."""
    (tmp_path / "backwards.py").write_text("def reward(solution):\n    return -5.0 * solution.is_correct\n")
    flags = ["--config", launched[0] / "config.yaml", "--ppo.stop_on_verdict", "true"]
    flags += ["--warmup.source", "none", "--model.model_name_or_path", launched[0] / "warmup", *NO_MODELS]
    return [*flags, "--data.validation_limit", 100, "--reward.outcome_function", "backwards.py:reward"]


def test_a_useless_reward_stops_ppo_until_one_key_overrides_that(backwards, stepward, tmp_path):
    folder = tmp_path / "run"
    status, output, errors = stepward("verdict", "--run_dir", folder, *backwards)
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


def test_an_open_verdict_takes_more_problems_and_a_clear_one_does_not(backwards, stepward, tmp_path, monkeypatch):
    monkeypatch.setattr("rl.verdict.PROBE_PROBLEMS", 5)
    assert stepward("verdict", "--run_dir", "run", *backwards)[0] == 2
    assert summary(tmp_path / "run")["verdict"]["best_of_n"]["count"] in (20, 40, 80)


def test_a_finished_ppo_keeps_the_verdict_on_its_own_reward(run_dir, stepward):
    before = summary(run_dir)["verdict"]
    status, output, errors = stepward("verdict", "--run_dir", run_dir, *NO_MODELS, "--reward.checker_weight", 1)
    assert status == 0 and "cannot be judged" in output, errors
    assert set(before["parts"]) == {"prm", "orm", "step_scores"} and summary(run_dir)["verdict"] == before


@pytest.mark.slow
def test_a_sweep_shows_a_stopped_cell_as_such(backwards, stepward, tmp_path):
    (tmp_path / "one.yaml").write_text(f"config: {backwards[1]}\nseeds: [0]\ncells: [{{name: backwards}}]\n")
    status, output, errors = stepward("sweep", "one.yaml", "--run_dir", "swept", *backwards[2:])
    assert status == 1 and "Stopped by the verdict: backwards" in output, errors
    assert "was stopped by the verdict" in (tmp_path / "swept/report.html").read_text()
