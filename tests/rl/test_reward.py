import pytest

from rl import Reward, RewardConfig
from rl.probe import reasoning_premium
from stepward.errors import InputError
from tests.parts import ByText, Constant, solution

PRM = ByText({"good": 1.0, "bad": 0.0})


def test_the_parts_are_weighted_and_the_threshold_is_the_problems_own():
    config = RewardConfig(prm_weight=2, orm_weight=0.5, checker_weight=3)
    solutions = [
        solution("good\nAnswer: 1", "a", gold="1"),
        solution("bad\nbad\nAnswer: 2", "b", gold="1"),
        solution("bad\nAnswer: 2", "a", gold="1"),
    ]
    earnings = Reward(config, PRM, Constant(0.5))(solutions)
    # The thresholds are (1 + .5 + 0 + .5) / 4 for a, and .5 / 3 for b.
    assert earnings.prm.flatten().tolist() == pytest.approx([0, 0, 0, -1 / 3, -1 / 3, 0, -1, 0, 0])
    assert (earnings.orm.tolist(), earnings.checker.tolist()) == ([0.25] * 3, [3, 0, 0])


def test_raw_pays_for_padding_and_clip_does_not():
    pair = [solution("good\nAnswer: 1"), solution("good\ngood\ngood\nAnswer: 1")]
    assert Reward(RewardConfig(orm_weight=0, shaping="raw"), PRM)(pair).total.tolist() == [1.5, 3.5]
    assert Reward(RewardConfig(orm_weight=0, clip_threshold=0.5), PRM)(pair).total.tolist() == [0, 0]


def test_saying_nothing_or_giving_no_answer_does_not_pay():
    reward = Reward(RewardConfig(clip_threshold=0.5), PRM, Constant(1.0))
    assert reward([solution(""), solution("good"), solution("good\nAnswer: 1")]).total.tolist() == [-1.5, -1, 1]


@pytest.mark.parametrize(("setting", "expected"), [("no_outcome", 0), ("score", 1.75)])
def test_what_a_cut_response_scores(setting, expected):
    reward = Reward(RewardConfig(prm_weight=0, checker_weight=1, truncated=setting), orm=Constant(0.75))
    assert reward([solution("Answer: 1", gold="1", truncated=True)]).total.tolist() == [expected]


def test_a_model_without_weight_is_not_called_and_one_with_weight_must_be_there():
    unused = object()
    config = RewardConfig(prm_weight=0, orm_weight=0, checker_weight=1)
    assert Reward(config, unused, unused)([solution("Answer: 1", gold="1")]).total.tolist() == [1]
    with pytest.raises(InputError, match=r"reward\.orm_weight"):
        Reward(RewardConfig(), PRM)


def test_giving_up_on_a_hard_problem_earns_less_than_a_failed_attempt():
    reward = Reward(RewardConfig(), ByText({"a": 0.3, "b": 0.2}, default=0.03), Constant(0.05))
    attempt, one_step, nothing = reward([solution("a\nb\nc\nAnswer: 1"), solution("a"), solution("")]).total
    assert nothing < one_step < attempt


def test_the_probe_shows_a_reward_that_pays_for_not_reasoning():
    reward = Reward(RewardConfig(orm_weight=0, clip_threshold=0.5), ByText(default=0.25))
    groups = [[solution("a\nb\nc\nAnswer: 1")], [solution("no answer")]]
    assert reasoning_premium(groups, reward) == {"sampled": -1, "bare_answer": -0.25, "count": 1}
