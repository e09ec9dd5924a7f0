import pytest

from rewards.labellers.exact import exact_labels
from rewards.labellers.exact.detours import without_detours
from rewards.labellers.registry import label_solutions
from rewards.negatives.synthetic import synthetic_negatives
from stepward.config import Config, LogicConfig
from stepward.config.labels import LabelConfig
from stepward.data.generated.logic.problems import logic_problems
from stepward.run import Run
from tests.parts import solution

QUESTION = (
    "Ada is a blomp. Ben is a zog. Blomps are grips. Blomps are red. Every grip is a tull. No tull is loud. "
    "Zogs are loud. True or false: Ada is loud."
)
START = ("Ada is a blomp.", "Each blomp is a grip.", "Ada is a grip.")
END = ("Grips are tulls.", "Ada is a tull.", "No tull is loud.", "Ada is not loud.", "Answer: False")


def labels(*steps, question=QUESTION, truncated=False):
    return without_detours(exact_labels(solution("\n".join(steps), question, truncated=truncated))).labels


@pytest.mark.parametrize(
    "steps",
    [
        (*START, *END),
        ("Ada is a grip.", "Ada is a tull.", "Ada is not loud.", "Answer: False"),
        ("Since blomps are grips, Ada is a grip.", *END),
    ],
)
def test_a_shortest_proof_is_right_however_it_is_worded(steps):
    assert set(labels(*steps)) == {1}


@pytest.mark.parametrize(
    "detour",
    [
        "Blomps are red.",
        "Ada is red.",
        "Zogs are loud.",
        "Ben is a zog.",
        "No tull is loud.",
        'So "Ada is a grip" is true.',
        *START,
        "Blomps are grips.",
    ],
)
def test_a_true_step_that_leads_nowhere_or_comes_out_of_turn_ends_the_labels(detour):
    steps = (*START, detour, *END)
    assert set(exact_labels(solution("\n".join(steps), QUESTION)).labels) == {1}
    assert labels(*steps) == (1, 1, 1, 0, *[None] * len(END))


def test_a_false_step_stays_wrong_and_a_cut_one_unknown():
    assert labels(*START, "Grips are loud.", "Ada is loud.") == (1, 1, 1, 0, None)
    assert labels(*START, "Grips are tu", truncated=True) == (1, 1, 1, None)


def test_worked_proofs_have_no_detour():
    for problem in logic_problems(LogicConfig(count=60, verdict_step=True), seed=0):
        assert set(labels(*problem.worked_steps, question=problem.question)) == {1}


def test_a_chain_keeps_its_labels():
    labelled = exact_labels(solution("1+2=4\n4+3=7\nAnswer: 7", "1+2+3"))
    assert without_detours(labelled) == labelled


@pytest.mark.parametrize(("reject", "expected"), [(False, (1, 1)), (True, (0, None))])
def test_a_run_rejects_detours_only_if_it_asks_to(tmp_path, reject, expected):
    run = Run(Config(label=LabelConfig("exact", reject_detours=reject)), tmp_path)
    assert label_solutions(run, [solution("Ada is red.\nAda is a grip.", QUESTION)], seed=0)[0][0].labels == expected


@pytest.mark.parametrize("reject", [False, True])
def test_a_repeated_step_is_a_synthetic_negative_where_detours_are_rejected(reject):
    proofs = [exact_labels(solution("\n".join((*START, *END)), QUESTION))] * 8
    negatives = synthetic_negatives(proofs, LabelConfig("exact", reject_detours=reject, repeated=1), seed=0)
    assert sum(negative.made == "repeated" for negative in negatives) == (8 if reject else 0)
