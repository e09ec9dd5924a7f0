"""The probe's figures and the verdict, on scripted responses whose worth is known."""

import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from rewards.labellers.exact import BUILT_IN
from rl import Reward, RewardConfig
from rl.monitoring.judgement import judge_reward, pays
from rl.monitoring.probe import probe_reward
from rl.reward.shaping import SHAPINGS
from stepward import Config, Problem, load_verifier
from stepward.config import FormatConfig
from stepward.generation.generator import TextResponse, read_solutions
from stepward.verifiers import MATH
from tests.parts import ByText

RIGHT, WRONG = "take 5\nget 6\nget 7\nAnswer: 7", "take 5\nslip 9\nget 8\nAnswer: 8"
SHARP = ByText({"slip 9": 0.1, "Answer: 5": 0.1}, default=0.9)
INVERTED = ByText({"slip 9": 0.9}, default=0.1)


class Guessing:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def score(self, questions, solutions):
        return [[self.rng.random() for _ in steps] for steps in solutions]


def verdict(prm=None, texts=(WRONG, RIGHT, WRONG), problems=12, question="q{}", gold="7", verifier=MATH, **settings):
    """Each response costs a token a character, and one without an answer was cut off."""
    function = settings.pop("outcome_function", None)
    config = RewardConfig(**{"prm_weight": prm is not None, "orm_weight": 0} | settings)
    generator, cut = (
        SimpleNamespace(prompt_format=FormatConfig(), verifier=verifier),
        ["Answer" not in t for t in texts],
    )
    asked = [Problem(str(at), question.format(at), gold) for at in range(problems)]
    groups = [read_solutions([problem] * len(texts), texts, cut, FormatConfig(), verifier) for problem in asked]
    groups = [[TextResponse(s, len(s.text), False) for s in group] for group in groups]
    figures = probe_reward(groups, generator, Reward(config, prm, outcome_function=function), 3, BUILT_IN)
    return judge_reward(figures, replace(Config(), reward=config))


@pytest.mark.parametrize("shaping", sorted(set(SHAPINGS) - {"progress"}))
def test_a_prm_that_finds_the_slip_is_useful_under_each_shaping(shaping):
    found = verdict(SHARP, shaping=shaping)
    assert (found["result"], found["ranking"]["roc_auc"], found["remedy"]) == ("useful", 1, None)
    best = found["best_of_n"]
    assert (best["accuracy"], best["vote"], best["one_sample"]) == (1, 0, pytest.approx(1 / 3))


def test_the_verifier_does_not_hide_how_the_prm_does_alone():
    found = verdict(INVERTED, shaping="first_error", checker_weight=4)
    assert (found["result"], found["ranking"]["roc_auc"]) == ("useful", 1)
    assert "include the verifier" in found["evidence"] and "The PRM alone has a ROC-AUC of 0.00" in found["evidence"]
    assert "verifier" not in verdict(SHARP)["evidence"]


@pytest.mark.parametrize(
    ("prm", "settings", "roc_auc", "remedy"),
    [
        (ByText(default=0.0), {}, 0.5, "prm.max_steps"),
        (INVERTED, {"shaping": "mean"}, 0, "prefers wrong"),
        (SHARP, {"clip_threshold": 0.05}, 0.5, "reward.clip_threshold"),
        (None, {"outcome_function": lambda s: "slip" in s.text}, 0, "reward.outcome_function"),
    ],
)
def test_a_useless_reward_gets_the_remedy_of_its_cause(prm, settings, roc_auc, remedy):
    found = verdict(prm, **settings)
    assert (found["result"], found["ranking"]["roc_auc"]) == ("useless", roc_auc) and remedy in found["remedy"]


def test_guessing_is_called_useless_only_once_the_interval_shows_it():
    texts = [RIGHT, WRONG] * 4
    results = {n: [verdict(Guessing(seed), texts, n)["result"] for seed in range(5)] for n in (10, 100)}
    assert results[10].count("unclear") >= 3 and results[100].count("useless") >= 4


def test_a_useless_prm_beside_the_verifier_is_named_and_does_not_stop_ppo():
    found = verdict(ByText(), checker_weight=1)
    assert found["result"] == "useful" and "The PRM alone" in found["warnings"][0]


def test_a_reward_that_only_matches_the_vote_is_a_warning():
    assert "the vote" in verdict(SHARP, [RIGHT, RIGHT, WRONG], clip_threshold=0.5)["warnings"][0]


def test_a_part_that_fades_in_is_judged():
    assert verdict(SHARP, prm_schedule=[0, 1])["result"] == "useful"


@pytest.mark.parametrize("few", [{"problems": 9}, {"problems": 0}, {"gold": None}, {"texts": [WRONG]}, {"texts": [""]}])
def test_too_few_problems_or_no_verifier_cannot_be_judged(few):
    found = verdict(INVERTED, **few)
    assert found["result"] == "unjudged" and found["remedy"]


def test_a_right_answer_from_wrong_steps_is_not_ranked():
    lucky, wrong = "47+8=45\n45-6=49\nAnswer: 49", "47+8=45\n45-6=39\nAnswer: 39"
    found = verdict(SHARP, [lucky, wrong], 1, "47+8-6", "49")
    assert (found["ranking"]["count"], found["best_of_n"]["one_sample"]) == (0, 0.5)


@pytest.mark.parametrize(
    ("prm", "settings", "differences"),
    [
        (ByText(default=0.25), {"clip_threshold": 0.5}, {"bare": 0.75, "cut": 0.5, "padded": -0.25}),
        (ByText(default=0.25), {"shaping": "raw"}, {"bare": -0.75, "cut": -0.5, "padded": 0.25}),
        (ByText(), {"length_penalty": 0.1}, {"bare": 1.9, "cut": 1.2, "padded": -0.7}),
        (SHARP, {"clip_threshold": 0.5}, {"bare": 0, "cut": -0.4, "padded": 0}),
    ],
)
def test_a_shortcut_that_earns_more_than_its_source_is_a_warning(prm, settings, differences):
    found = verdict(prm, [RIGHT], **settings)
    assert {kind: gain["difference"] for kind, gain in found["shortcuts"].items()} == pytest.approx(
        differences, abs=1e-6
    )
    paying = [kind for kind, difference in differences.items() if difference > 0]
    assert [kind for kind in differences if pays(found, kind)] == paying and len(found["warnings"]) == len(paying)


def test_a_response_that_was_cut_off_pays_its_penalty():
    assert verdict(ByText(), ["take 5\nget", RIGHT], no_answer_penalty=0)["ranking"]["roc_auc"] == 1


def test_a_verifier_that_reads_the_steps_judges_the_shortcuts_anew():
    verifier = load_verifier(lambda problem, response: response == RIGHT, concurrency=1)
    found = verdict(texts=[RIGHT, WRONG], verifier=verifier, checker_weight=1)
    assert found["result"] == "useful" and [gain["reward"] for gain in found["shortcuts"].values()] == [0, 0, 0]
