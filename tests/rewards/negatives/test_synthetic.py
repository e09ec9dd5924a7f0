from collections import Counter
from statistics import fmean

import pytest

from rewards.labellers.exact import exact_labels
from rewards.negatives.synthetic import synthetic_negatives, with_only, with_step
from rewards.negatives.word_swaps import word_swaps
from rewards.negatives.wrong_steps import EMPTY_PHRASES
from stepward.config import ChainsConfig, LogicConfig
from stepward.config.labels import LabelConfig
from stepward.data.generated.chains import chain_problems
from stepward.data.generated.logic.problems import logic_problems
from tests.parts import solution


def only(kind, solutions, share=50):
    return synthetic_negatives(solutions, with_only(kind, share), seed=0)


@pytest.fixture(scope="module")
def chains():
    problems = chain_problems(ChainsConfig(count=1000), seed=0)
    return [exact_labels(solution(p.solution, p.question, p.answer)) for p in problems]


def test_each_kind_comes_in_its_share_and_the_seed_decides_which(chains):
    made = synthetic_negatives(chains, LabelConfig(), seed=1)
    counts = {"off_topic": 800, "changed_number": 500, "repeated": 250, "empty": 50, "bare_answer": 100}
    counts |= {"early_answer": 500, "wrong_operation": 300}
    assert Counter(s.made for s in made) == counts
    assert (
        made == synthetic_negatives(chains, LabelConfig(), seed=1) != synthetic_negatives(chains, LabelConfig(), seed=2)
    )
    assert all(s.text.isascii() for s in made) and all(map(str.isascii, EMPTY_PHRASES))


@pytest.mark.parametrize("kind", ["off_topic", "changed_number", "repeated", "empty", "early_answer"])
def test_a_made_step_is_the_true_first_error_and_the_only_label(chains, kind):
    for made in only(kind, chains):
        assert exact_labels(made).first_error == len(made.steps) - 1
        assert (made.labels, made.outcome) == ((*[None] * (len(made.steps) - 1), 0), None)


def test_position_and_length_do_not_give_an_off_topic_step_away(chains):
    real = [(at, step) for s in chains for at, step in enumerate(s.steps) if all(s.labels[:at])]
    made = [(len(s.steps) - 1, s.steps[-1]) for s in only("off_topic", chains, 2)]
    for measure in (lambda at, step: at, lambda at, step: at == 0, lambda at, step: len(step)):
        assert fmean(measure(*pair) for pair in made) == pytest.approx(fmean(measure(*p) for p in real), rel=0.1)


def test_a_borrowed_or_repeated_step_that_is_right_is_not_used():
    slipped, fine = solution("47+8=45\nAnswer: 45", "47+8"), solution("47+8=55\n55-1=54\nAnswer: 54", "47+8-1")
    made = only("off_topic", [exact_labels(slipped), exact_labels(fine)] * 30)
    assert made and ("47+8=55",) not in [s.steps for s in made]
    back_again = [solution("47+1=48\n48-1=47\n47+1=49\nAnswer: 49", "47+1-1+1")] * 30
    assert {s.steps[-1] for s in only("repeated", back_again) if len(s.steps) == 3} == {"48-1=47"}


def test_only_steps_that_show_their_own_problem_are_borrowed():
    apples = solution("Step 1: Let us begin.\nStep 2: Count the apples.\nSo 3 + 4 = 7.", "Add 3 and 4 apples.")
    pears = solution("Step 3: We need a sum.\nIt is 3 + 4 = 8.", "Add 3 and 4 pears.")
    assert {s.steps[-1] for s in only("off_topic", [apples, pears] * 20)} == {"Step 2: Count the apples."}


def test_a_number_changes_everywhere_in_its_step_but_not_in_the_numbering():
    made = only("changed_number", [solution("Step 3: 3 + 14 = <<3+14=17>>17", "Add 3 and 14.")] * 40)
    for changed in made:
        _, _, a, _, b, _, note = changed.steps[0].split()
        result = note.rpartition(">")[2]
        assert changed.steps[0] == f"Step 3: {a} + {b} = <<{a}+{b}={result}>>{result}"
        assert int(a) + int(b) != int(result)
    assert len(made) > 20


def test_an_early_answer_is_made_only_where_it_is_surely_wrong():
    text = "She has 5 * 6 = 30 buns.\nThat leaves 30 - 12 = 18.\nSo she is done.\nAnswer: 18"
    assert [s.steps for s in only("early_answer", [solution(text, gold="18")])] == [
        ("She has 5 * 6 = 30 buns.", "Answer: 30")
    ]
    assert only("early_answer", [solution(text, gold="30"), solution(text, gold=None)]) == []


@pytest.mark.parametrize("judge", ["verifier", "teacher"])
def test_an_early_answer_in_prose_is_worded_as_the_real_one(judge):
    steps = ("Step 1: A yard has 3 feet.", "Step 2: So 2 yards are 6 feet.", "That is 72 inches.", "It is \\boxed{72}.")
    source = solution("\n".join(steps), gold="72" if judge == "verifier" else None).labelled([1] * 4, 1, "teacher")
    assert {s.steps for s in only("early_answer", [source])} == {
        (steps[0], "It is \\boxed{3}."),
        (*steps[:2], "It is \\boxed{6}."),
    }


def test_a_low_chance_of_success_is_no_error_but_none_at_all_is():
    hard = solution("a\nb\nc\nd").labelled([0.25, 0.25, 0, 0], 0, "rollout")
    assert sorted(len(s.steps) for s in only("empty", [hard])) == [1, 2, 3]


def test_with_step_also_goes_after_the_last_step():
    made = with_step(solution("a\nAnswer: 1", gold="1"), 2, "b", "empty")
    assert (made.text, made.labels, made.outcome, made.made) == ("a\nAnswer: 1\nb", (None, None, 0), None, "empty")


def test_nothing_is_made_from_nothing():
    assert synthetic_negatives([], LabelConfig(), 0) == synthetic_negatives([solution("")] * 9, LabelConfig(), 0) == []


def test_unchecked_negatives_ask_no_labeller_and_are_still_wrong(chains, monkeypatch):
    by_outcome = [solution(s.text, s.question, s.answer) for s in chains if s.first_error is None]
    with monkeypatch.context() as patch:
        patch.setattr("rewards.negatives.wrong_steps.check_step", None)
        patch.setattr("rewards.labellers.exact.ExactLabeller.label", None)
        made = synthetic_negatives(by_outcome, LabelConfig(wrong_operation=0, check_negatives=False), seed=0)
    assert len({s.made for s in made}) == 6
    assert fmean(exact_labels(s).labels[-1] for s in made) < 0.01


def test_a_word_is_exchanged_only_for_one_that_the_question_has_between_the_same_neighbours():
    question = "Blomps are grips. Every grip is loud. Ada is a blomp. Ben is a zelk. Ben has 3 apples."
    assert word_swaps("Ada is a grip.", question) == [
        ("Ben is a grip.", {"ada", "ben"}),
        ("Ada is a blomp.", {"grip", "blomp"}),
        ("Ada is a zelk.", {"grip", "zelk"}),
    ]
    assert word_swaps("Ben has 4 apples.", question) == word_swaps("47+8=55", "47+8") == []


@pytest.mark.parametrize(("is_checked", "fewest", "most_right"), [(True, 1000, 0), (False, 400, 0.15)])
def test_a_changed_word_makes_the_first_error_of_a_proof(is_checked, fewest, most_right):
    problems = logic_problems(LogicConfig(count=200), seed=0)
    proofs = [solution(p.solution, p.question, p.answer) for p in problems]
    made = synthetic_negatives(proofs, with_only("changed_word", 50, is_checked), seed=0)
    assert len(made) > fewest
    assert fmean(exact_labels(s).first_error != len(s.steps) - 1 for s in made) <= most_right


@pytest.mark.parametrize("is_checked", [True, False])
def test_a_negated_step_turns_a_property_or_the_verdict_into_its_opposite(is_checked):
    question = "Ada is a blomp. Blomps are not loud. True or false: Ada is loud."
    text = 'Ada is a blomp.\nBlomps are not loud.\nAda is not loud.\nSo "Ada is loud" is false.\nAnswer: False'
    made = synthetic_negatives([solution(text, question, "False")], with_only("negated", 9, is_checked), seed=0)
    assert {s.steps[-1] for s in made} == {"Blomps are loud.", "Ada is loud.", 'So "Ada is loud" is true.'}
    assert all(exact_labels(s).first_error == len(s.steps) - 1 for s in made)


@pytest.mark.parametrize(
    ("step", "gold"),
    [("The sum is even.", "5"), ("Let us see if the sum is even.", "4"), ("The sum is not a prime.", "4")],
)
def test_no_step_is_negated_where_that_may_be_right_or_is_no_english(step, gold):
    made = only("negated", [solution(f"{step}\nAnswer: 4", "What is two plus two?", gold)], 9)
    assert {s.steps[-1] for s in made} <= {"The sum is a prime."}


def test_a_proof_is_ended_early_only_where_the_exact_labeller_rejects_that():
    steps = (
        "Ada is a blomp.",
        "Blomps are grips.",
        "Ada is a grip.",
        "Grips are loud.",
        "Ada is loud.",
        "Answer: True",
    )
    question = "Ada is a blomp. Blomps are grips. Grips are loud. True or false: Ada is loud."
    proofs = [solution("\n".join(steps), question)] * 20
    made = only("early_answer", proofs)
    assert {s.steps[-1] for s in made} == {"Ada is loud.", "Answer: True"}
    assert all(exact_labels(s).first_error == len(s.steps) - 1 for s in made)
    unchecked = synthetic_negatives(proofs, with_only("early_answer", 50, check_negatives=False), seed=0)
    assert {s.steps for s in unchecked} == {(*steps[:done], "Answer: True") for done in (1, 2)}
