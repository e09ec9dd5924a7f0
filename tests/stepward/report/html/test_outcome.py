import pytest

from stepward.report.html.folder import Folder
from stepward.report.html.outcome import outcome
from stepward.utils.files import write_json, write_lines
from tests.stepward.report.html.folders import ALARM, accuracy, cell, summary, update


@pytest.fixture
def told(tmp_path):
    """The claims with their evidence, and the cautions, for these results."""

    def tell(results, name="summary.json"):
        write_json(tmp_path / name, results)
        found = outcome(Folder.open(tmp_path))
        findings = {finding.claim: finding.evidence for finding in (found["lead"], *found["others"])}
        return findings, [text for _, text in found["cautions"]]

    return tell


def ppo(**changes):
    return {"ppo": summary()["ppo"] | changes}


def test_a_whole_run_leads_with_ppo(told):
    findings, _ = told(summary())
    assert list(findings) == [
        "PPO raised accuracy from 50.0% to 80.0%.",
        "Best-of-N by the PRM beats majority vote.",
        "The PRM agrees with 93.0% of the step labels.",
    ]


@pytest.mark.parametrize(
    ("after", "gain", "claim"),
    [
        (0.55, (0.05, -0.01, 0.11), "PPO made no clear difference: 50.0% before, 55.0% after."),
        (0.55, (0.05, 0.0, 0.1), "PPO made no clear difference: 50.0% before, 55.0% after."),
        (0.55, (0.05, 0.01, 0.09), "PPO raised accuracy from 50.0% to 55.0%."),
        (0.3, (-0.2, -0.3, -0.1), "PPO lowered accuracy from 50.0% to 30.0%."),
        (0.6, None, "PPO made no clear difference: 50.0% before, 60.0% after."),
        (0.8, None, "PPO raised accuracy from 50.0% to 80.0%."),
        (None, (None, None, None), "PPO ran for 2,560 episodes."),
    ],
)
def test_only_an_interval_without_zero_makes_a_gain(told, after, gain, claim):
    gain = gain and dict(zip(("difference", "low", "high"), gain, strict=True))
    findings, _ = told(ppo(after=accuracy(after, 200 if after else 0), gain=gain))
    assert list(findings) == [claim]


def test_the_paired_interval_decides_between_strategies(told):
    results = {key: summary()[key] for key in ("selection", "selection_differences")}
    results["selection_differences"][0]["low"] = -0.02
    ((claim, evidence),) = told(results)[0].items()
    assert "not clearly different" in claim
    assert "−2.0 to +39.0" in evidence


def test_a_prm_is_measured_against_a_constant_guess(told):
    ((claim, evidence),) = told({"prm": summary()["prm"] | {"positive_rate": 0.925}})[0].items()
    assert "not clearly above a constant guess" in claim and "92.5%" in evidence


def test_alarms_a_collapse_and_stale_results_stand_beside_the_headline(told):
    _, cautions = told(ppo(alarms=["kl_runaway"], last=accuracy(0.1)) | {"outdated": ["select", "ppo"]})
    assert all(
        words in caution for words, caution in zip(("kl runaway", "10.0%", "select and ppo"), cautions, strict=True)
    )


def test_ppo_that_keeps_the_starting_policy_gained_nothing(told):
    (claim,) = told(ppo(best_update=0))[0]
    assert "gained nothing" in claim


def test_an_alarm_shows_before_ppo_has_ended(told, tmp_path):
    write_lines(tmp_path / "ppo/metrics.jsonl", [update(1), update(2) | {"alarms": [ALARM]}])
    assert told({})[1] == ["PPO set off 1 alarm: steps multiply."]


@pytest.mark.parametrize(
    ("shares", "claim"),
    [
        ([0.5, 0.8, 0.6], "“ppo.lam=0.8” is clearly the best"),
        ([0.5, 0.8, 0.78], "None of the 3"),
        ([None, 0.8], "One cell"),
        ([None], "No cell"),
    ],
)
def test_an_earlier_releases_sweep_has_a_winner_only_if_the_intervals_are_apart(told, shares, claim):
    (headline,) = told([cell({"ppo.lam": share}, share) for share in shares], "sweep.json")[0]
    assert claim in headline
