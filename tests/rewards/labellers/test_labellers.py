from dataclasses import replace

import pytest
from sklearn.metrics import cohen_kappa_score

from rewards.labellers.agreement import agreement, cohen_kappa, consensus
from rewards.labellers.branch import branch_labels
from rewards.labellers.equations import with_checked_equations
from rewards.labellers.exact import exact_labels
from rewards.labellers.label_warnings import count_unsolved, label_warnings
from rewards.labellers.outcome import outcome_labels, without_unsolved
from rewards.labellers.rollout import rollout_labels
from rewards.negatives.synthetic import bare_answer_negatives
from stepward.config import FormatConfig
from stepward.config.labels import LabelConfig
from stepward.generation.generator import Sample
from stepward.models.engine.sampling import Completion, Decoding
from stepward.records import Problem
from stepward.verifiers import MATH
from tests.parts import solution


@pytest.mark.parametrize(
    ("text", "labels", "outcome"),
    [
        ("47+8=55\n55-6=49\nAnswer: 49", (1, 1, 1), 1),
        ("47+8=45\n45-6=39\nAnswer: 39", (0, 1, 0), 0),
        ("47+8=45\n45-6=49\nAnswer: 49", (0, 0, 1), 1),
        ("47+8=55\n54-6=48\nAnswer: 49", (1, 0, 0), 1),
        ("47+8=55\n55+0=55\n55-6=49\nAnswer: 49", (1, 0, 0, 0), 1),
        ("47+8=55\n55-6=49\nAnswer: 49\nAnswer: 49", (1, 1, 1, 0), 1),
        ("Answer: 49", (0,), 1),
        ("47+8=\n-6=-6", (0, 0), 0),
        ("", (), 0),
    ],
)
def test_exact_labels(text, labels, outcome):
    labelled = exact_labels(solution(text, "47+8-6"))
    assert (labelled.labels, labelled.outcome_label) == (labels, outcome)


@pytest.mark.parametrize(
    ("given", "labels", "outcome"),
    [
        (solution("a\nb\nAnswer: 1", gold="1"), (1, 1, 1), 1),
        (solution("a\nAnswer: 2", gold="1"), (0, 0), 0),
        (solution("a\nb", gold="1", truncated=True), (0, None), 0),
        (solution("", gold="1"), (), 0),
        (solution("a\nAnswer: 1", "no gold"), (None, None), None),
    ],
)
def test_outcome_labels(given, labels, outcome):
    labelled = outcome_labels(given)
    assert (labelled.labels, labelled.outcome_label) == (labels, outcome)


class Scripted:
    """Reaches the answer from each beginning as often as the script says."""

    prompt_format, verifier = FormatConfig(), MATH

    def __init__(self, successes):
        self.successes, self.asked = successes, []

    def solve(self, tasks, n, decoding, seed, label):
        self.asked += [task.begun for task in tasks]
        texts = [[f"{t.begun}Answer: {int(i < self.successes[t.begun])}" for i in range(n)] for t in tasks]
        completion = Completion((5, 2), (0.0, 0.0), True)
        return [[Sample(solution(text, gold="1"), (), completion) for text in group] for group in texts]


def test_rollout_labels_are_chances_of_success_and_shared_steps_are_rolled_out_once():
    generator = Scripted({"a\n": 3, "a\n\nb\n": 0, "a\nc\n": 4})
    solutions = [
        solution("a\n\nb\nAnswer: 0", gold="1"),
        solution("a\nc\nAnswer: 1", gold="1"),
        solution("a\nc", gold="1", truncated=True),
        solution("", gold="1"),
        solution("a\nAnswer: 1", "no gold"),
    ]
    problems = {"q": Problem("1", "q", "1"), "no gold": Problem("2", "no gold")}
    labelled, tokens = rollout_labels(solutions, problems, generator, 4, Decoding(), 0, "soft")
    assert [s.labels for s in labelled] == [(0.75, 0, 0), (0.75, 1, 1), (0.75, None), (), (None, None)]
    assert (len(generator.asked), tokens) == (3, 24)


PROBLEMS = {"q": Problem("1", "q", "1")}


def test_with_no_rollouts_only_the_final_answer_gives_labels():
    solutions = [solution(f"a\nb\nAnswer: {answer}", gold="1") for answer in (1, 0)]
    labelled, tokens = rollout_labels(solutions, PROBLEMS, Scripted({}), 0, Decoding(), 0, "search")
    assert ([s.labels for s in labelled], tokens) == ([(1, 1, 1), (None, None, 0)], 0)


def test_hard_labels_ask_for_one_success_and_a_files_steps_are_not_split_again():
    from_file = replace(solution("a\nb\nc\nAnswer: 0", gold="1"), steps=("a\nb", "c", "Answer: 0"))
    generator = Scripted({"a\nb\n": 1, "a\nb\nc\n": 0})
    [labelled], _ = rollout_labels([from_file], PROBLEMS, generator, 4, Decoding(), 0, "hard")
    assert labelled.labels == (1, 0, 0)


@pytest.mark.parametrize("error", range(16))
def test_the_search_finds_any_first_error_of_16_steps_with_4_tries(error):
    steps = [*(f"s{at}\n" for at in range(15)), "Answer: 0"]
    generator = Scripted({"".join(steps[: at + 1]): int(at < error) for at in range(15)})
    solutions = [solution("".join(steps), gold="1"), solution("right\nAnswer: 1", gold="1")]
    (wrong, right), tokens = rollout_labels(solutions, PROBLEMS, generator, 4, Decoding(), 0, "search")
    assert wrong.labels == (*[1] * error, 0, *[None] * (15 - error))
    assert (right.labels, len(generator.asked), tokens) == ((1, 1), 4, 32)


@pytest.mark.parametrize("estimate", ["soft", "search"])
def test_a_step_is_not_blamed_when_no_rollout_had_room_to_finish(estimate):
    class Cut(Scripted):
        def solve(self, tasks, n, *_):
            return [[Sample(solution("so", gold="1", truncated=True), (), Completion((5,), (0.0,), False))] * n]

    solutions = [solution("a\nAnswer: 0", gold="1"), solution("Answer: 1", gold="1")]
    [labelled, _], _ = rollout_labels(solutions, PROBLEMS, Cut({}), 4, Decoding(), 0, estimate)
    assert labelled.labels == (None, 0)


@pytest.mark.parametrize("estimate", ["soft", "hard", "search"])
@pytest.mark.parametrize(("from_start", "from_other"), [(0, 0), (1, 0), (0, 1)])
def test_a_step_is_blamed_only_on_a_problem_that_is_solved_somehow(estimate, from_start, from_other):
    generator = Scripted({"": from_start, "a\n": 0, "b\n": from_other})
    solutions = [solution(f"{step}\nAnswer: 0", gold="1") for step in "ab"]
    labelled, _ = rollout_labels(solutions, PROBLEMS, generator, 4, Decoding(), 0, estimate)
    assert labelled[0].first_error == (0 if from_start or from_other else None)
    assert [s.outcome for s in labelled] == [0, 0] and ("" in generator.asked) != from_other
    assert count_unsolved(labelled) == (not from_start and not from_other)


def test_the_search_does_not_blame_a_step_that_begins_a_right_solution():
    generator, solutions = (
        Scripted({"a\nc\n": 0}),
        [solution(t, gold="1") for t in ("a\nb\nAnswer: 1", "a\nc\nAnswer: 0")],
    )
    (_, wrong), _ = rollout_labels(solutions, PROBLEMS, generator, 4, Decoding(), 0, "search")
    assert (wrong.labels, generator.asked) == ((1, 0, None), ["a\nc\n"])


def test_outcome_labels_need_a_right_solution_to_the_same_problem():
    given = [solution(f"a\nAnswer: {answer}", question, "1") for question, answer in ("p0", "p1", "q0", "q2")]
    labelled = without_unsolved(list(map(outcome_labels, given)))
    assert [s.labels for s in labelled] == [(0, 0), (1, 1), (None, None), (None, None)]
    assert [s.outcome for s in labelled] == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("given", "labels"),
    [
        (solution("a\nb\nAnswer: 1", "p", "1"), (1, 1, 1)),
        (solution("a\nc\nb\nAnswer: 2", "p", "1"), (1, 0, None, None)),
        (solution("b\nAnswer: 2", "p", "1"), (0, None)),  # a right solution has that step, but after another
        (solution("d\nb\nAnswer: 2", "p", "1"), (1, 0, None)),
        (solution("a\nb\nAnswer: 2", "p", "1"), (1, 1, 0)),
        (solution("a\nb", "p", "1"), (1, 1)),
        (solution("a\nc", "p", "1", truncated=True), (1, None)),
        (solution("c\nb", "p", "1", truncated=True), (0, None)),
        (solution("", "p", "1"), ()),
        (solution("a\nAnswer: 2", "never solved", "1"), (None, None)),
        (solution("a\nAnswer: 2", "no gold"), (None, None)),
    ],
)
def test_branch_labels_blame_the_step_that_leaves_the_right_solutions(given, labels):
    right = [solution(text, "p", "1") for text in ("a\nb\nAnswer: 1", "d\nAnswer: 1")]
    labelled, *_ = branch_labels([given, *right])
    assert (labelled.labels, labelled.outcome) == (labels, given.is_correct)


@pytest.mark.parametrize(
    ("labeller", "given", "checked"),
    [
        ("outcome", (1, 1, 1, 1), (1, 0, None, None)),  # a lucky answer
        ("outcome", (0, 0, 0, 0), (None, 0, None, None)),
        ("branch", (None, None, None, None), (None, 0, None, None)),
        ("rollout", (0.25, 0.5, 0, 0), (0.25, 0, None, None)),
        ("teacher", (0, 0.9, 0.8, 0.1), (0, 0, 0.8, 0.1)),
    ],
)
def test_a_false_equation_is_a_wrong_step_for_every_labeller(labeller, given, checked):
    wrong, true = (solution(f"2 + 3 = 5\n5 * 4 = {n}\n{n} - 1 = {n - 1}\nAnswer: 19", gold="19") for n in (21, 20))
    assert with_checked_equations(wrong.labelled(given, 1, labeller)) == wrong.labelled(checked, 1, labeller)
    assert with_checked_equations(true.labelled(given, 1, labeller)).labels == given


def test_unsolved_problems_and_negatives_that_could_not_be_made_are_named():
    labelled = [marked(1, 0)] * 20
    assert not list(label_warnings(LabelConfig(), labelled, {"early_answer": 10, "empty": 1}, unsolved=0))
    unsolved, missing = label_warnings(LabelConfig(), labelled, {"early_answer": 10, "wrong_operation": 0}, unsolved=1)
    assert "1 of 1 problems" in unsolved and "label.wrong_operation asks for 6" in missing


def marked(*labels, by="teacher", outcome=None):
    return solution("\n".join("s" * len(labels))).labelled(labels, outcome, by)


def test_kappa_is_scikit_learns_and_undefined_for_one_class():
    ours, theirs = [0, 0, 1, 2, 2, 2, 1, 0], [0, 1, 1, 2, 2, 0, 1, 0]
    assert cohen_kappa(zip(ours, theirs, strict=True))["kappa"] == pytest.approx(cohen_kappa_score(ours, theirs))
    assert cohen_kappa([(1, 1)] * 3) == {"rate": 1, "chance": 1, "kappa": None, "count": 3}


def test_agreement_leaves_out_what_either_side_did_not_label():
    ours = [marked(0.25, 0, 0, by="rollout"), marked(1, 1), marked(1, 0), marked(None, None), marked(0)]
    theirs = [marked(1, 0, None), marked(1, 1), marked(0, None), marked(1, 0), marked(1, 0)]
    found = agreement(ours, theirs)
    assert (found["steps"]["rate"], found["steps"]["count"], found["outcome"]["rate"]) == (0.8, 5, None)
    assert found["first_error"] == pytest.approx({"rate": 2 / 3, "chance": 1 / 3, "kappa": 0.5, "count": 3})
    assert found["located"] == {"rate": 0.5, "chance": 0.5, "kappa": 0, "count": 2}
    assert found["roc_auc"] == pytest.approx(4 / 6)  # right steps have 0.25, 1 and 1, and wrong ones 0 and 1


def test_consensus_needs_two_votes_and_none_against():
    opinions = [
        marked(0.25, 0, 1, 1, by="rollout", outcome=1),
        marked(0.9, 0.3, 1, None, outcome=1),
        marked(None, 0, 0, None, by="arithmetic"),
    ]
    agreed = consensus(opinions)
    assert (agreed.labels, agreed.outcome_label, agreed.labeller) == ((1, 0, None, None), 1, "consensus")


def test_a_made_bare_answer_is_a_negative_for_both_models_even_when_right():
    solutions = [solution("2+2=4\nAnswer: 4", gold="4")] * 10 + [solution("no answer\nhere")] * 10
    made = bare_answer_negatives(solutions, 0.3, seed=0)
    assert [(s.steps, s.labels, s.outcome, s.made) for s in made] == [(("Answer: 4",), (0,), 0, "bare_answer")] * 3


@pytest.mark.parametrize(("labeller", "first_error"), [("rollout", 2), ("teacher", 1)])
def test_a_low_chance_of_success_is_no_error_but_a_low_verdict_is(labeller, first_error):
    assert solution("a\nb\nc").labelled([1, 0.25, 0], None, labeller).first_error == first_error
