import logging
from dataclasses import replace

import pytest
from transformers import AutoModelForTokenClassification

from rewards import ORM, PRM
from rewards.lengths import check_lengths
from rewards.search.scoring import score_solutions
from rl import Reward, RewardConfig
from rl.monitoring.evaluation import PolicyAnswers, examples
from rl.reward.shaping import SHAPINGS
from stepward.config.loading import load_config
from stepward.errors import InputError
from stepward.run import Run
from tests.parts import random_model, solution
from tests.rl.test_trainer import PROBLEMS, RAW, TOKENIZER, curves, trainer_for

SHORT = [solution("Add 1.\nAnswer: 1"), solution("So 2\nAnswer: 2")]
LONG = replace(solution("Then many more words follow here.\n" * 4 + "Answer: 1"), problem_id="the-long-one")


def reward_model(kind, limit=None, **options):
    return kind(random_model("llama", 400, AutoModelForTokenClassification, num_labels=2, **options), TOKENIZER, limit)


@pytest.fixture
def warnings(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rewards"), "propagate", True)
    return caplog


@pytest.mark.parametrize("shaping", SHAPINGS)
@pytest.mark.parametrize("others", [SHORT, []], ids=["in a group", "alone"])
def test_a_response_never_earns_more_for_being_too_long_and_leaves_the_others_as_they_are(shaping, others, warnings):
    def reward(limit):
        return Reward(RewardConfig(shaping=shaping), reward_model(PRM, limit), reward_model(ORM, limit))

    limited, scored = reward(40)([*others, LONG]), reward(None)([*others, LONG])
    assert limited.too_long.tolist() == [False] * len(others) + [True]
    assert limited.by_step["prm"][-1].sum() < scored.by_step["prm"][-1].sum()
    assert limited.at_end["orm"][-1] == 0 < scored.at_end["orm"][-1]
    if others:
        assert limited.total[:-1].tolist() == pytest.approx(reward(40)(others).total.tolist(), abs=1e-6)
    assert f"1 of {len(others) + 1} solutions are too long for the PRM" in warnings.text
    assert "the-long-one" in warnings.text


def test_a_response_that_a_search_has_scored_still_counts_as_too_long():
    reward = Reward(RewardConfig(orm_weight=0), reward_model(PRM, 40))
    assert reward([SHORT[0], LONG], step_scores=[[0.5] * 2, [0] * 5]).too_long.tolist() == [False, True]


def test_ppo_counts_such_responses_and_goes_on_to_its_examples(tmp_path):
    prm = reward_model(PRM, 18)
    trainer = trainer_for(tmp_path, reward=Reward(RAW, prm), total_episodes=8, response_length=16)
    trainer.train()
    assert 0 < curves(tmp_path)[0]["response/too_long"] < 1
    answers = PolicyAnswers.of(trainer.sampler, PROBLEMS, "after")
    assert None in [row["after"]["step_scores"] for row in examples(PROBLEMS, answers, answers, prm)]


def test_selection_ranks_such_a_solution_last():
    assert score_solutions("prm", reward_model(PRM, 40), [SHORT[0], LONG], None)[1] == [0] * 5
    fitting, too_long = score_solutions("orm", reward_model(ORM, 40), [SHORT[0], LONG], None)
    assert too_long == 0 < fitting


@pytest.mark.parametrize("setting", ["trained", "model_name_or_path"])
def test_a_models_context_is_checked_before_the_run(setting, tmp_path, warnings):
    reward_model(PRM, max_position_embeddings=64).model.save_pretrained(tmp_path / "prm")
    TOKENIZER.save_pretrained(tmp_path / "prm")
    flags = [f"--prm.{setting}", str(tmp_path / "prm"), "--prm.convention", "trl", "--data.chains.count", "3000"]
    run = Run(load_config("tiny", flags), tmp_path / "run")
    check_lengths(run, ["prm"], "ppo.response_length", 30)
    assert "reads at most" not in warnings.text
    check_lengths(run, ["prm"], "ppo.response_length", 63)
    assert "reads at most 64 tokens" in warnings.text
    with pytest.raises(InputError, match=r"reads at most 64 tokens.* Lower ppo\.response_length to less than \d+"):
        check_lengths(run, ["prm"], "ppo.response_length", 64)


@pytest.mark.parametrize(("limit", "helps"), [(40, True), (None, False)])
def test_a_higher_max_length_is_advised_only_where_it_can_help(limit, helps):
    with pytest.raises(InputError, match="reads at most") as error:
        reward_model(PRM, limit, max_position_embeddings=50).score(["q"], [LONG.steps])
    assert ("prm.max_length" in str(error.value)) == helps
