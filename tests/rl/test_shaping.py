"""What each shaping promises, on any scores, beside a longer row and with junk in the padding."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rl.reward import shaping

score = st.floats(0, 1, width=32)
scores = st.lists(score, min_size=1, max_size=12)
SHAPINGS = [
    (shaping.raw, ()),
    (shaping.mean, ()),
    (shaping.clip, (0.5,)),
    (shaping.delta, ()),
    (shaping.clip_delta, (0.5,)),
    (shaping.progress, (0.5,)),
    (shaping.soft_min, (0.1,)),
    (shaping.first_error, ()),
]


def shaped(function, row, *settings):
    padded = torch.tensor([[*row, math.nan, math.nan], [0.5] * (len(row) + 2)], dtype=torch.float64)
    *own, first, second = function(padded, ~padded.isnan(), *settings)[0].tolist()
    assert first == second == 0
    return own


def near(value):
    return pytest.approx(value, abs=1e-9)


@pytest.mark.parametrize(("function", "settings"), SHAPINGS)
@given(row=scores)
def test_padding_and_neighbours_change_nothing(function, settings, row):
    alone = torch.tensor([row], dtype=torch.float64)
    assert shaped(function, row, *settings) == near(function(alone, alone >= 0, *settings)[0].tolist())


@given(scores, score)
def test_raw_pays_for_any_added_step(row, added):
    assert sum(shaped(shaping.raw, [added, *row])) == near(sum(shaped(shaping.raw, row)) + added)


@given(scores)
def test_mean_sums_to_the_mean_score(row):
    assert sum(shaped(shaping.mean, row)) == near(sum(row) / len(row))


@given(scores, score, score, st.integers(0, 12))
def test_under_clip_an_added_step_never_adds_reward(row, added, threshold, at):
    longer = shaped(shaping.clip, [*row[:at], added, *row[at:]], threshold)
    assert sum(longer) <= sum(shaped(shaping.clip, row, threshold)) + 1e-9
    assert max(longer) <= 0


@given(scores, score)
def test_under_delta_the_return_from_a_step_is_its_own_score_and_the_answer_line_has_none(row, threshold):
    for rewards, own in (
        (shaped(shaping.delta, row), row),
        (shaped(shaping.clip_delta, row, threshold), [min(p - threshold, 0) for p in row]),
    ):
        assert [sum(rewards[k:]) for k in range(len(row))] == near([*own[:-1], 0])


@given(scores, score)
def test_progress_sums_to_the_last_score_less_the_start(row, start):
    assert sum(shaped(shaping.progress, row, start)) == near(row[-1] - start)


@given(scores, st.sampled_from([0.01, 0.1, 1.0]))
def test_under_min_the_sum_is_close_above_the_worst_step(row, temperature):
    worst = 2 * min(row) - 1
    assert -1e-9 <= sum(shaped(shaping.soft_min, row, temperature)) - worst <= temperature * math.log(len(row)) + 1e-9


def test_first_error_charges_each_step_by_its_chance_of_being_the_first_wrong_one():
    assert shaped(shaping.first_error, [1, 0.5, 0.5, 0, 0]) == near([0, -0.5, -0.25, -0.25, 0])


def test_min_on_paper():
    low = 1 / (1 + math.exp(1))  # s is .5 and -.5
    assert shaped(shaping.soft_min, [0.75, 0.25], 1) == near([low / 2, -(1 - low) / 2])
