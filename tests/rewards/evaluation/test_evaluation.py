import json
from dataclasses import replace

import numpy as np
import pytest

from rewards import ORM
from rewards.evaluation.evaluator import Evaluator
from rewards.evaluation.first_error import first_error_metrics, scores_by_distance
from rewards.evaluation.intervals import bootstrap_intervals, weighted_metrics
from rewards.evaluation.metric_warnings import metric_warnings
from rewards.evaluation.probe import UNSEEN_PHRASES, DonorStep, probes, read_foreign_steps
from rewards.evaluation.scored import Scored
from rewards.evaluation.within_problem import roc_auc_by_problem
from rewards.label_splits import fingerprint
from rewards.metrics import calibration_error, classification_metrics
from rewards.negatives.synthetic import with_step
from rewards.negatives.wrong_steps import EMPTY_PHRASES
from rewards.scoring_config import Calibration
from rewards.training.examples import example_groups, verdicts_of
from stepward.data.readers import read_labels
from stepward.errors import InputError
from tests.parts import solution
from tests.rewards.test_models import reward_model


def labelled(number, labels):
    text = "\n".join(f"step {index} of {number}" for index in range(len(labels)))
    return solution(text, f"problem {number}").labelled(labels, float(all(labels)), "test")


def scored(labels, scores, number=0):
    return Scored(labelled(number, labels), tuple(labels), tuple(scores))


SOLUTIONS = [labelled(n, [1, 1, 0, None] if n % 2 else [1, 1, 1]) for n in range(12)]


def test_metrics_by_hand():
    labels, scores = [1, 1, 1, 0, 0], [0.9, 0.4, 0.3, 0.6, 0.1]
    assert classification_metrics(labels, scores) == pytest.approx(
        {
            "accuracy": 0.4,
            "precision": 0.5,
            "recall": 1 / 3,
            "f1": 0.4,
            "roc_auc": 4 / 6,
            "balanced_accuracy": 5 / 12,
            "positive_rate": 0.6,
            "majority_baseline": 0.6,
            "count": 5,
        }
    )
    assert classification_metrics(labels, scores, threshold=0.3)["accuracy"] == 0.8
    assert calibration_error([1, 0, 0.25, 1], [0.92, 0.98, 0.25, 1.0]) == pytest.approx(0.9 / 4)


def test_an_undefined_metric_is_null():
    one_class = classification_metrics([0, 0], [0.1, 0.2])
    assert [one_class[name] for name in ("accuracy", "precision", "recall", "roc_auc")] == [1, None, None, None]
    assert set(classification_metrics([], []).values()) == {None, 0}


def test_resampled_metrics_are_scikit_learns_on_the_repeated_labels():
    rng = np.random.default_rng(0)
    labels, scores, times = rng.random(80).round(), rng.random(80).round(1), rng.integers(0, 4, 80)
    found = weighted_metrics(labels, scores, 0.4)(times.astype(float))
    expected = classification_metrics(labels.repeat(times), scores.repeat(times), 0.4)
    assert found == pytest.approx({name: expected[name] for name in found})


def test_more_labels_of_the_same_problems_do_not_narrow_an_interval():
    def interval(copies, problems):
        scores = [n % 2 for n in range(100)] * copies
        questions = [str(n % problems) for n in range(100 * copies)]
        return bootstrap_intervals(weighted_metrics([1] * len(scores), scores, 0.5), questions, seed=0)

    assert interval(1, 100)["accuracy"] == pytest.approx([0.402, 0.598], abs=0.015)
    assert interval(4, 100) == interval(1, 100)
    assert interval(4, 400)["accuracy"] == pytest.approx([0.451, 0.549], abs=0.01)
    assert "roc_auc" not in interval(1, 100)
    assert interval(1, 1) == {}


def test_first_error_figures_by_hand():
    erroneous = [
        scored([1, 0, None], [0.9, 0.5, 0.9]),  # found
        scored([1, 0, None], [0.5, 0.5, 0.9]),  # too early
        scored([1, 0, None], [0.9, 0.9, 0.1]),  # too late
        scored([None, 0], [0.1, 0.1]),  # found: nobody knows about the first step
    ]
    correct = [scored([1, 1], [0.9, 0.6]), *[scored([1, 1], [0.9, 0.59])] * 3]
    found = first_error_metrics([*erroneous, *correct, scored([None], [0.1])], threshold=0.6, seed=0)
    assert [found[key] for key in ("erroneous", "correct", "f1", "count")] == pytest.approx([0.5, 0.25, 1 / 3, 8])
    assert first_error_metrics(erroneous, 0.6, 0)["f1"] is None
    assert first_error_metrics([erroneous[1], correct[1]], 0.6, 0)["f1"] == 0
    rows = [(row["distance"], row["score"], row["count"]) for row in scores_by_distance(erroneous + correct)]
    assert rows == [(-1, pytest.approx(0.6), 4), (0, pytest.approx(0.5), 4), (1, pytest.approx(1.9 / 3), 3)]


def test_on_processbench_the_true_labels_score_1_and_passing_everything_0(shared):
    solutions = read_labels(str(shared / "data/processbench/gsm8k.json"))
    perfect = [Scored(s, s.labels, tuple(label or 0.0 for label in s.labels)) for s in solutions]
    assert [first_error_metrics(perfect, 0.5, 0)[key] for key in ("f1", "count", "with_error")] == [1, 400, 207]
    assert [first_error_metrics(perfect, 0.0, 0)[key] for key in ("f1", "correct")] == [0, 1]


def test_the_probe_puts_each_kind_of_step_before_any_error():
    made = probes(SOLUTIONS, [DonorStep("elsewhere", "x squared"), DonorStep("problem 0", "its own")], limit=9, seed=0)
    assert [probe.made for probe in made] == [
        k for k in ("off_topic", "repeated", "empty", "foreign") for _ in range(9)
    ]
    for probe in made:
        (*before, step), number = probe.steps, probe.question.split()[1]
        assert before == [f"step {index} of {number}" for index in range(len(before))]
        assert len(before) <= 2
        assert {
            "off_topic": step.startswith("step") and step.split()[-1] != number,
            "repeated": step in before,
            "empty": step in UNSEEN_PHRASES,
            "foreign": step == "x squared" or (step == "its own" and number != "0"),
        }[probe.made]
    assert not set(UNSEEN_PHRASES) & set(EMPTY_PHRASES)


def test_foreign_steps_come_from_labels_or_from_worked_solutions(tmp_path):
    def steps(row):
        (tmp_path / "rows.jsonl").write_text(json.dumps({"question": "q"} | row))
        return [borrowed.step for borrowed in read_foreign_steps(str(tmp_path / "rows.jsonl"))]

    assert steps({"steps": ["a", "\\[", "b", "c", "d"], "labels": [1, 1, 0, 1, 1]}) == ["a"]
    assert steps({"answer": "So 1+1=2.\nDouble it.\n#### 4"}) == ["So 1+1=2.", "Double it."]
    with pytest.raises(InputError, match="no right steps"):
        steps({"answer": "4"})


def test_made_seen_and_too_long_solutions_enter_no_real_figure():
    prm = reward_model(max_length=80)
    plain = Evaluator(prm, ())(SOLUTIONS).figures
    made = [with_step(source, 1, "OK.", "empty") for source in SOLUTIONS]
    made[0] = made[0].labelled([0, 0], None, "made", "empty")  # a row counts once
    extra = [*made, labelled(98, [1] * 30), labelled(99, [0])]
    mixed = Evaluator(prm, {fingerprint("Problem  99")})(SOLUTIONS + extra).figures
    for key in ("accuracy", "roc_auc", "count", "problems", "calibration_error", "first_error"):
        assert mixed[key] == (plain[key] if key == "first_error" else pytest.approx(plain[key], abs=1e-6))
    assert (mixed["count"], mixed["overlap"], mixed["too_long"], mixed["made"]["empty"]["count"]) == (36, 1, 1, 12)
    assert ["trained on" in mixed["warnings"][0], "longer than" in mixed["warnings"][1]] == [True, True]


@pytest.mark.parametrize("passes", [0, 1])
def test_the_probe_shows_a_model_that_rejects_or_passes_everything(passes):
    prm = reward_model(calibration=Calibration(shift=20 if passes else -20))
    figures = Evaluator(prm, ())(SOLUTIONS).figures
    assert {kind: row["passed"] for kind, row in figures["probe"].items()} == dict.fromkeys(
        ("off_topic", "repeated", "empty", "real_right"), passes
    )
    assert any("off-topic steps pass" in warning for warning in figures["warnings"]) == passes


@pytest.mark.parametrize("model", [reward_model, lambda: reward_model(ORM)])
def test_nothing_to_measure_gives_nulls_and_says_so(model):
    unknown = replace(SOLUTIONS[0], labels=(None,) * 3, outcome_label=None)
    found = Evaluator(model(), ())([unknown])
    assert (found.figures["accuracy"], found.figures["count"]) == (None, 0)
    assert found.figures["warnings"] == ["There is no label to measure it on."]
    assert "NaN" not in json.dumps([found.figures, found.curves])


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, []),
        ({"problems": 2}, ["few problems (2)"]),
        ({"positive_rate": 1, "majority_baseline": 1, "roc_auc": None}, ["No label is wrong"]),
        ({"positive_rate": 0.02, "majority_baseline": 0.98}, ["Only 20 of 1000 labels are right", "98.0%"]),
        ({"intervals": {"accuracy": [0.69, 0.9], "roc_auc": [0.49, 0.9]}}, ["above chance", "70.0%"]),
    ],
)
def test_a_figure_that_says_little_gets_a_warning(change, expected):
    sound = {"overlap": 0, "too_long": 0, "count": 1000, "problems": 100, "accuracy": 0.9, "roc_auc": 0.9}
    sound |= {"positive_rate": 0.7, "majority_baseline": 0.7, "intervals": {}}
    for warning, words in zip(metric_warnings(sound | change, "prm"), expected, strict=True):
        assert words in warning


@pytest.mark.parametrize(("labeller", "verdicts"), [("rollout", (1, 1, 0)), ("teacher", (1, 0, 0))])
def test_a_soft_label_has_one_verdict_in_every_figure_and_in_training(labeller, verdicts):
    soft = solution("a\nb\nc").labelled([1, 0.25, 0], 0, labeller)
    assert soft.first_error == verdicts.index(0)
    figures = Evaluator(reward_model(), ())([soft]).figures
    assert figures["positive_rate"] == pytest.approx(sum(verdicts) / 3)
    assert figures["probe"]["real_right"]["count"] == sum(verdicts)
    assert reward_model(hard_labels=True).targets(soft) == verdicts
    assert verdicts_of(example_groups(reward_model(), [soft])[0]) == list(verdicts)


def test_knowing_which_problems_are_hard_earns_nothing_within_a_problem():
    def by_problem(items):
        return roc_auc_by_problem((item.solution.question, *row[1:]) for item in items for row in item.known).values()

    easy, hard = scored([1, 1, 1, 0], [0.9] * 4, number=1), scored([1, 0, 0, 0], [0.1] * 4, number=2)
    assert classification_metrics([*easy.targets, *hard.targets], [*easy.scores, *hard.scores])["roc_auc"] == 0.75
    assert list(by_problem([easy, hard])) == [0.5, 0.5]
    two_solutions = [scored([1, 1], [0.9, 0.3]), scored([0, None], [0.4, 0.0])]
    assert list(by_problem([*two_solutions, scored([1], [0.2], number=3)])) == [0.5]
