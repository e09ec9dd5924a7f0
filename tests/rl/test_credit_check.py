import pytest
from torch import nan, tensor

from rewards.labellers.exact import BUILT_IN
from rl import Reward, RewardConfig
from rl.monitoring.credit_check import ranked_pairs, step_means
from rl.monitoring.evaluation import PolicyAnswers, accuracy_by_steps, verdict_rows
from rl.rollouts.batch import Batch
from stepward import Problem
from stepward.generation.generator import Sample
from stepward.models.scratch import scratch_tokenizer
from tests.parts import ByText, random_model, solution
from tests.rl.test_trainer import curves, scripted, trainer_for


def test_a_steps_advantage_is_the_mean_over_its_tokens():
    values, ends = tensor([[1.0, 3, 5, 0, 1], [2, 4, 0, 0, 0]]), tensor([[1, 4], [1, 0]])
    assert step_means(values, ends)[ends > 0].tolist() == [2, 2, 3]


def test_steps_are_compared_only_within_their_problem():
    scores, labels = tensor([[3.0, 2, 2, 9], [-1, -2, 0, 0]]), tensor([[1, 1, 0, nan], [0, 1, nan, nan]])
    assert ranked_pairs(scores, labels).tolist() == [1.5, 3]


def first_update(tmp_path, prm, texts):
    """The metrics of an update whose eight responses to 10+2 are these texts, repeated."""
    characters, reward = scratch_tokenizer(), Reward(RewardConfig(orm_weight=0), prm)
    model = random_model(vocab_size=len(characters), eos_token_id=characters.eos_token_id)
    trainer = trainer_for(tmp_path, model, reward, characters, total_episodes=8, kl_coef=0)
    drawn = scripted(
        trainer, [[*characters.encode(t, add_special_tokens=False), characters.eos_token_id] for t in texts]
    )
    samples = [Sample(solution(t, "10+2", "12"), s.prompt, s.completion) for t, s in zip(texts, drawn, strict=True)]
    trainer.roll_out = lambda _: Batch(samples * (8 // len(texts)), samples)
    trainer.train()
    return curves(tmp_path)[0]


@pytest.mark.parametrize(("doubted", "expected"), [("10+2=13", 1), ("10+2=12", 0)])
def test_the_curve_shows_whether_the_wrong_step_is_blamed(tmp_path, doubted, expected):
    metrics = first_update(tmp_path, ByText({doubted: 0}, default=1), ["10+2=12", "10+2=13"])
    assert metrics["policy/advantage_roc_auc"] == expected


def test_the_curve_of_valid_proofs_leaves_out_a_right_answer_after_a_wrong_step(tmp_path):
    metrics = first_update(tmp_path, ByText({}, default=1), ["10+2=12\nAnswer: 12", *["10+2=13\nAnswer: 12"] * 3])
    assert (metrics["accuracy"], metrics["valid_proofs"]) == (1, 0.25)


def test_accuracy_is_broken_down_by_the_length_of_the_worked_solution():
    problems = [Problem("", "q", "1", worked) for worked in ("a\nb", "a", "a\nb", None)]
    answers = PolicyAnswers([solution(f"Answer: {answer}", gold="1") for answer in (1, 1, 0, 0)], [])
    assert accuracy_by_steps(problems, {"last": answers}) == [
        {"steps": 1, "count": 1, "last": 1},
        {"steps": 2, "count": 2, "last": 0.5},
    ]


@pytest.mark.parametrize(
    ("columns", "steps"),
    [
        ({"Equation": "( ( 76.0 - 25.0 ) * -2.0 )"}, 2),
        ({"formula": "21-17=4"}, 1),
        ({"lEquations": ["X=((32.0+42.0)-35.0)/x"]}, 3),
        ({"formula": "2+2=4", "operations": "3"}, 3),
        ({"operations": None, "equation": "8.0"}, None),
        ({"operations": 0, "formula": "GCD(6, 9)=3"}, None),
        ({"url": "a/b"}, None),
    ],
)
def test_a_problem_without_a_worked_solution_needs_a_step_for_each_operation(columns, steps):
    problems = [Problem("", "q", "1", metadata=columns)]
    rows = accuracy_by_steps(problems, {"last": PolicyAnswers([solution("Answer: 1", gold="1")], [])})
    assert rows == ([{"steps": steps, "count": 1, "last": 1}] if steps else [])


def test_valid_proofs_are_broken_down_and_recorded_for_each_problem():
    problems = [Problem(name, "10+2", "12", "10+2=12\nAnswer: 12") for name in "ab"]
    valid, lucky = (solution(f"10+2={result}\nAnswer: 12", "10+2", "12") for result in (12, 13))
    answers = {
        "before": PolicyAnswers([lucky] * 2, [valid] * 2),
        "after": PolicyAnswers([valid, lucky], [lucky, valid]),
    }
    assert accuracy_by_steps(problems, answers) == [
        {"steps": 2, "count": 2, "before": 1, "after": 1, "valid_proofs": {"before": 0, "after": 0.5}}
    ]
    assert [row["valid_proofs"] for row in verdict_rows(problems, answers, BUILT_IN)] == [
        {"before": False, "after": True, "greedy": False, "greedy_before": True},
        {"before": False, "after": False, "greedy": True, "greedy_before": True},
    ]
