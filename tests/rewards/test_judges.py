"""A function or the exact labeller in the PRM's place."""

import pytest

from rewards.loading import named_prm
from rl import Reward, RewardConfig
from rl.reward.shaping import SHAPINGS
from stepward import InputError, Problem, load_config
from stepward.config.reward_models import is_judge
from stepward.stages import stages, stages_for
from tests.parts import ByText, solution

PROOF = "Ada is a blomp. Blomps are grips. Blomps are tall. No grip is loud. True or false: Ada is loud."


def judge(name, *flags, problems=()):
    return named_prm(name, load_config("tiny", flags), problems)


def test_the_exact_labeller_scores_prefixes_and_rejects_detours_if_the_labels_would():
    assert judge("exact").score(["10+2+1"] * 2, [["10+2=12"], ["10+2=13", "13+1=14"]]) == [[1], [0, 1]]
    texts = [PROOF], [["Ada is a blomp.", "Ada is tall.", "Ada is a grip."]]
    assert judge("exact").score(*texts) == [[1, 1, 1]]
    assert judge("exact", "--label.reject_detours", "true").score(*texts) == [[1, 0, 0.5]]
    with pytest.raises(InputError, match=r"label\.exact_function"):
        judge("exact").score(["Why?"], [["Because."]])


def test_a_function_gets_the_problem_with_its_columns_and_a_bad_one_is_named(tmp_path):
    code = "def good(problem, steps): return [step == problem.metadata['step'] for step in steps]\n"
    (tmp_path / "judge.py").write_text(code + "def bad(problem, steps): return [2] * len(steps)")
    problems = [Problem("1", "q", metadata={"step": "a"})]
    assert judge(f"{tmp_path}/judge.py:good", problems=problems).score(["q"], [["a", "b"]]) == [[1, 0]]
    with pytest.raises(InputError, match=r"prm\.trained returned \[2\]"):
        judge(f"{tmp_path}/judge.py:bad", problems=problems).score(["q"], [["a"]])


@pytest.mark.parametrize("shaping", SHAPINGS)
def test_its_scores_are_shaped_as_a_prms_are(shaping):
    config, solutions = RewardConfig(orm_weight=0, shaping=shaping), [solution("10+2=13\n13+1=14", "10+2+1")]
    found, expected = (Reward(config, prm)(solutions) for prm in (judge("exact"), ByText({"10+2=13": 0}, default=1)))
    assert found.by_step["prm"].equal(expected.by_step["prm"])


def test_no_labels_are_made_for_it():
    config = load_config("tiny", ["--prm.trained", "exact", "--reward.orm_weight", "0"])
    assert not {"generate", "label", "evaluate"} & set(stages_for(config, "ppo"))
    assert "label.reject_detours" in stages(config)["ppo"].settings
    assert [is_judge(name) for name in ("a/b.py:f", "a.b:f", "Qwen/PRM", "runs/12:30/prm")] == [True] * 2 + [False] * 2
