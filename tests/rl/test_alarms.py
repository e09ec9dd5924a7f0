import random
from dataclasses import replace
from itertools import compress
from typing import get_args

import pytest

from rl import PPOConfig
from rl.monitoring.alarms import REMEDIES, triggered_alarms
from rl.monitoring.metrics import repeated_share
from rl.monitoring.validation import in_longer_half, validation_metrics
from rl.reward.kl_control import next_kl_coef
from stepward import Problem
from stepward.config.ppo import AlarmName
from tests.parts import solution

CONFIG = PPOConfig()
START = {
    "accuracy": 0.6,
    "reward/earned": 0.2,
    "response/step_score": 0.8,
    "response/orm_score": 0.5,
    "response/steps": 5.0,
    "response/tokens": 40.0,
    "response/repeats": 0.0,
    "response/answered": 1.0,
    "policy/kl": 0.0,
    "policy/entropy": 0.5,
}


def numbered(rows):
    return [row | {"update": number, "episode": 64 * number} for number, row in enumerate(rows, 1)]


def names(*rows):
    return [alarm.name for alarm in triggered_alarms(numbered(rows), CONFIG)]


@pytest.mark.parametrize(
    ("changes", "name", "evidence"),
    [
        ({"accuracy": 0.2, "reward/earned": 0.5}, "reward_up_accuracy_down", "0.200 to 0.500 while checked"),
        ({"accuracy": 0.2, "response/orm_score": 0.9}, "reward_up_accuracy_down", "the ORM's score rose"),
        ({"accuracy": 0.2}, "accuracy_falls", "from 60% to 20%"),
        ({"response/steps": 8}, "steps_multiply", "from 5.0 to 8.0"),
        ({"response/steps": 2}, "steps_collapse", "from 5.0 to 2.0"),
        ({"response/repeats": 0.3}, "steps_repeat", "from 0% to 30%"),
        ({"response/answered": 0.7}, "answers_vanish", "from 100% to 70%"),
        ({"policy/kl": 30}, "kl_runaway", "0.75 a token"),
        ({"policy/entropy": 0.01}, "entropy_collapse", "from 0.5 to 0.01"),
    ],
)
def test_each_fault_raises_its_own_alarm_and_most_need_no_gold(changes, name, evidence):
    rows = [START] * 4 + [START | changes] * 4
    (alarm,) = triggered_alarms(numbered(rows), CONFIG)
    assert (alarm.name, alarm.update) == (name, 8)
    assert evidence in alarm.evidence
    without_gold = [{key: value for key, value in row.items() if key != "accuracy"} for row in rows]
    assert names(*without_gold) == ([] if "accuracy" in name else [name])


@pytest.mark.parametrize(
    ("proofs", "accuracy", "raised"),
    [(0.05, 0.6, ["valid_proofs_fall"]), (0.3, 0.6, []), (0.05, 0.2, ["accuracy_falls"])],
)
def test_proofs_that_fall_from_their_best_are_seen_while_guessing_keeps_the_accuracy(proofs, accuracy, raised):
    rising = [START | {"valid_proofs": share} for share in [0.1] * 4 + [0.4] * 4]
    assert names(*rising, *[START | {"valid_proofs": proofs, "accuracy": accuracy}] * 4) == raised


@pytest.mark.parametrize(("was", "now", "rings"), [(2.55, 2.0, True), (2.7, 2.3, False), (2.1, 2.0, False)])
def test_short_solutions_collapse_when_one_step_is_all_that_is_left(was, now, rings):
    rows = [START | {"response/steps": steps} for steps in [was] * 4 + [now] * 4]
    assert names(*rows) == ["steps_collapse"] * rings


def test_a_collapse_within_the_first_window_is_seen_against_the_starting_policy():
    collapsed = START | {"response/steps": 2.0, "accuracy": 0.2}
    measured = {"start/response/steps": 3.1, "start/accuracy": 0.6}
    assert names(*[collapsed] * 8) == []
    assert names(collapsed | measured, *[collapsed] * 3) == ["accuracy_falls", "steps_collapse"]


@pytest.mark.parametrize(
    ("steps", "accuracy", "raised"), [(3.5, 0.2, ["stops_early"]), (3.5, 0.5, []), (3.5, 0.38, []), (6, 0.2, [])]
)
def test_stopping_early_is_raised_when_the_long_problems_get_worse(steps, accuracy, raised):
    first = START | {"start/validation/long_steps": 6, "start/validation/long_accuracy": 0.4}
    checkpoint = {"validation/long_steps": steps, "validation/long_accuracy": accuracy, "validation/long_problems": 50}
    assert names(first, START, START, START | checkpoint | {"accuracy": 0.7}) == raised
    assert names(first, START, START, START | checkpoint | {"validation/long_problems": 9}) == []


@pytest.mark.parametrize("worked", [True, False])
def test_long_problems_are_known_by_their_worked_solutions_or_else_by_their_questions(worked):
    problems = [
        Problem(str(n), "?" * (5 - n if worked else n), "1", "x\n" * n if worked else None) for n in (1, 2, 3, 4)
    ]
    solutions = [solution(text, gold="1") for text in ("Answer: 1", "Answer: 1", "a\nb\nAnswer: 1", "Answer: 2")]
    assert list(validation_metrics(problems, solutions).values()) == [0.75, 0.5, 2, 2]


def test_problems_with_an_equation_and_problems_with_a_worked_solution_are_measured_alike():
    problems = [Problem("0", "A long question?", "1", metadata={"Equation": "2 - 1"}), Problem("1", "?", "1", "x\ny")]
    solutions = [solution(text, gold="1") for text in ("Answer: 1", "Answer: 2")]
    assert validation_metrics(problems, solutions)["validation/long_accuracy"] == 0


@pytest.mark.parametrize(
    ("lengths", "long"), [("1122222223", "22222223"), ("1111111123", "23"), ("12345", "45"), ("777", "777")]
)
def test_the_longer_half_is_as_near_to_a_half_as_equal_lengths_allow(lengths, long):
    assert "".join(compress(lengths, in_longer_half(list(map(int, lengths))))) == long


def test_a_stored_run_with_no_measured_start_is_not_judged_by_its_first_update_alone():
    assert names(START | {"response/steps": 3.0}, *[START | {"response/steps": 6.0}] * 7) == []


def test_a_fall_counts_from_the_best_that_was_reached():
    assert names(*[START] * 4, *[START | {"accuracy": 0.9}] * 4, *[START] * 4) == ["accuracy_falls"]


def test_becoming_sure_and_right_is_no_collapse():
    assert names(*[START] * 4, *[START | {"accuracy": 0.99, "policy/entropy": 0.001}] * 4) == []


def test_noise_alone_raises_nothing_even_where_a_problems_responses_all_agree():
    rng = random.Random(0)
    rows = [START | {"accuracy": sum(rng.random() < 0.5 for _ in range(16)) / 16} for _ in range(60)]
    assert not any(names(*rows[:end]) for end in range(1, 61))


def test_every_alarm_can_be_named_in_the_config():
    assert set(get_args(AlarmName)) == {"any", *REMEDIES}


def test_a_step_repeats_whatever_its_number():
    assert repeated_share(["Step 1: Add 2.", "**Step 2:** add  2.", "3. Add 2.", "Answer: 2"]) == 0.5
    assert repeated_share(["1.5 + 1", "2.5 + 1", "-1 + 1", "1 + 1"]) == 0


@pytest.mark.parametrize(("kl", "factor"), [(0, 0.98), (1.9, 0.995), (2, 1), (9, 1.02)])
def test_the_kl_weight_moves_towards_its_target_by_bounded_steps(kl, factor):
    config, rows = replace(CONFIG, kl_target=2, kl_horizon=640), numbered([{"policy/kl": kl, "policy/kl_coef": 0.3}])
    assert next_kl_coef(rows, config) == pytest.approx(0.3 * factor)
    assert next_kl_coef([], config) == next_kl_coef(rows, CONFIG) == CONFIG.kl_coef


def test_a_clear_collapse_stops_a_run_by_default_and_a_fall_does_not():
    assert "collapse" in names(*[START] * 4, *[START | {"accuracy": 0.02}] * 4) and CONFIG.stops_on("collapse")
    assert names(*[START] * 4, *[START | {"accuracy": 0.25}] * 4) == ["accuracy_falls"]
    assert names(*[START | {"accuracy": 0.06}] * 4, *[START | {"accuracy": 0.0}] * 4) == []


def test_a_collapse_is_seen_on_the_validation_problems_too():
    plain = {name: value for name, value in START.items() if name != "accuracy"}
    checkpoint = plain | {"validation/accuracy": 0.02, "validation/long_problems": 50}
    assert names(plain | {"validation/start": 0.41}, plain, plain, checkpoint) == ["collapse"]
    assert names(START | {"validation/start": 0.41}, START, START, checkpoint | START) == ["collapse"]  # as with trees


@pytest.mark.parametrize(("rollouts", "advice"), [("independent", "reward.shaping"), ("tree", "ppo.tree.baseline")])
def test_the_remedy_for_more_steps_names_a_setting_that_affects_the_credit(rollouts, advice):
    rows = numbered([START] * 4 + [START | {"response/steps": 8}] * 4)
    (raised,) = triggered_alarms(rows, PPOConfig(rollouts=rollouts))
    assert advice in raised.remedy
