import pytest

from rewards.labellers.arithmetic import check_step
from rewards.labellers.exact import exact_labels
from rewards.labellers.outcome import outcome_labels
from rewards.negatives.synthetic import synthetic_negatives, with_only
from rewards.negatives.wrong_operations import wrong_operation_negatives
from rewards.training.examples import is_trained_on
from stepward.config import ChainsConfig
from stepward.data.generated.chains import chain_problems
from tests.parts import solution

# Shows each operation and an answer with decimals, so that any of them may come in.
ALL_FOUR = solution("1 + 2 = 3\n3 * 4 = 12\n12 - 2 = 10\n10 / 4 = 2.5\nAnswer: 2.5", "Another problem", gold="2.5")


def made_from(text, gold, beside=ALL_FOUR, question="q"):
    source = outcome_labels(solution(text, question, gold))
    return {s.text: s for s in wrong_operation_negatives([source, beside], 100, seed=0) if s.question == question}


def test_the_new_result_is_carried_on_to_the_answer():
    made = made_from("She has 5 * 6 = 30 buns.\nOf those 30, she sells 2.\nLeft = 30 - 2 = 28\nAnswer: 28 buns", "28")
    assert {text: s.labels for text, s in made.items()} == {
        "She has 5 + 6 = 11 buns.\nOf those 11, she sells 2.\nLeft = 11 - 2 = 9\nAnswer: 9 buns": (0, 0, 0, 0),
        **{
            f"She has 5 * 6 = 30 buns.\nOf those 30, she sells 2.\nLeft = 30 {sign} 2 = {n}\nAnswer: {n} buns": (
                (None, None, 0, 0)
            )
            for sign, n in (("+", 32), ("*", 60), ("/", 15))
        },
    }
    assert {(s.outcome, s.made, s.labeller) for s in made.values()} == {(0, "wrong_operation", "made")}


@pytest.mark.parametrize(
    ("text", "gold", "steps"),
    [
        ("2 + 2 = 4\nAnswer: 4", "4", {"2 - 2 = 0", "2 / 2 = 1"}),  # the product is right
        ("1 + 3 = 4\nAnswer: 4", "4", {"1 * 3 = 3"}),  # neither -2 nor a third
        ("7 + 0 = 7\nAnswer: 7", "7", {"7 * 0 = 0"}),
        ("0.4 - 0.1 = 0.3\nAnswer: 0.3", "0.3", {"0.4 + 0.1 = 0.5", "0.4 * 0.1 = 0.04", "0.4 / 0.1 = 4"}),
        (
            "$90 x 10 boxes = $900\nAnswer: 900",
            "900",
            {f"$90 {s} 10 boxes = ${n}" for s, n in zip("+-/", (100, 80, 9), strict=True)},
        ),
    ],
)
def test_only_plain_results_and_wrong_answers_are_made(text, gold, steps):
    assert {s.steps[0] for s in made_from(text, gold).values()} == steps


@pytest.mark.parametrize(
    ("text", "gold"),
    [
        ("8 - 2 = 6\nAnswer: 6", "10"),  # another operation might mend it
        ("8 - 2 = 6\nAnswer: 6", None),
        ("8 - 2 = 5\nAnswer: 5", "5"),
        ("8 - 2 = 6\nAnswer: 7", "7"),  # the step does not lead to the answer
        ("8 - 2 = 6\n(6 + 1) * 2 = 14\nAnswer: 14", "14"),
        ("9 - 8 + 2 = 3\nAnswer: 3", "3"),
        ("-8 + 10 = 2\nAnswer: 2", "2"),
        ("2x + 3 = 5\nAnswer: 5", "5"),
        ("50% * 8 = 4\nAnswer: 4", "4"),
    ],
)
def test_nothing_is_made_where_the_result_would_be_unsure(text, gold):
    assert made_from(text, gold) == {}


def test_the_sign_is_the_one_that_the_generator_writes():
    beside = solution("2 × 3 = 6\n6 × 2 = 12\n12 * 2 = 24\nAnswer: 24", "Another problem", gold="24")
    first, *unused = made_from("8 - 2 = 6\nAnswer: 6", "6", beside)
    assert first == "8 × 2 = 16\nAnswer: 16" and len(unused) == 2


@pytest.mark.parametrize(
    ("real", "wrong"),
    [
        ("3 times 1,000 is 3,000 meters.", "3 plus 1,000 is 1,003 meters."),
        ("With 1,000 meters in 1 km, 3 * 1,000 = 3,000.", "With 1,000 meters in 1 km, 3 + 1,000 = 1,003."),
        ("That is 3 * 1000 = <<3*1000=3000>>3000.", "That is 3 + 1000 = <<3+1000=1003>>1003."),
        ("So \\(3 \\times 1000 = 3000\\).", "So \\(3 + 1000 = 1003\\)."),
        ("A km has 1000 meters.\nSo there are 3000 meters.", "A km has 1000 meters.\nSo there are 1003 meters."),
        ("3 km = 3000 meters", "3 km = 1003 meters"),
    ],
)
def test_an_operation_is_exchanged_in_prose(real, wrong):
    made = made_from(f"{real}\nAnswer: 3000", "3000", question="How many meters are 3 km?")
    assert made[f"{wrong}\nAnswer: 1003"].first_error == wrong.count("\n")


def test_on_chains_every_sum_holds_and_the_exact_labeller_finds_the_same_first_error():
    chains = [solution(p.solution, p.question, p.answer) for p in chain_problems(ChainsConfig(count=400), seed=0)]
    chains = [*map(exact_labels, chains), exact_labels(solution("10-3=7\n7+3=10\nAnswer: 10", "10+3-3", "10"))]
    made = synthetic_negatives(chains * 2, with_only("wrong_operation", 1), seed=0)
    assert len({(s.question, s.text) for s in made}) == len(made) > 400
    for row in made:
        assert exact_labels(row).first_error == row.first_error
        assert row.labels.count(None) == len(row.steps) - 1  # a slip is charged once
        assert {check_step(step) for step in row.steps[:-1]} == {1}


def test_a_model_that_reads_steps_alone_is_not_taught_to_reject_true_sums():
    [made] = made_from("1 + 3 = 4\nAnswer: 4", "4").values()
    assert is_trained_on(made, 1, context=True) and not is_trained_on(made, 1, context=False)


def test_decimals_come_in_only_where_right_answers_have_them():
    whole = solution("12 / 4 = 3\nAnswer: 3", "Another problem", gold="3")
    assert list(made_from("1 + 4 = 5\nAnswer: 5", "5", whole)) == ["1 * 4 = 4\nAnswer: 4"]
    assert "1 / 4 = 0.25\nAnswer: 0.25" in made_from("1 + 4 = 5\nAnswer: 5", "5")


def test_a_result_is_followed_by_its_value_and_the_numbering_stays():
    assert "5 + 1 = 6\nStep 4: 6 is left.\nAnswer: 6" in made_from("5 - 1 = 4.0\nStep 4: 4 is left.\nAnswer: 4", "4")


def test_as_many_are_made_as_asked_for():
    assert (
        len(wrong_operation_negatives([ALL_FOUR], 100, seed=0)) > len(wrong_operation_negatives([ALL_FOUR], 3, 0)) == 3
    )
