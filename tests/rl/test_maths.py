"""Values worked out on paper, on rows of unequal length with junk in the padding."""

import math

import pytest
import torch
from torch import tensor
from torch.testing import assert_close

from rl.learning.advantages import gae, leave_one_out
from rl.learning.experience import token_kl, truncated_importance_weights
from rl.learning.losses import policy_loss, value_loss
from rl.masked import explained_variance, masked_mean, whiten
from rl.reward import shaping
from rl.reward.token_rewards import place_step_rewards, place_terminal_rewards

JUNK = math.nan
MASK = tensor([[True, True, True], [True, False, False]])


def test_step_rewards_land_on_their_last_tokens():
    rewards, ends = tensor([[0.25, 0.5], [-1.0, JUNK], [1.0, 2.0]]), tensor([[2, 4], [1, -7], [0, 0]])
    placed = place_step_rewards(rewards, ends, ends >= 0, n_tokens=6)
    assert placed.tolist() == [[0, 0, 0.25, 0, 0.5, 0], [0, -1, 0, 0, 0, 0], [3, 0, 0, 0, 0, 0]]


def test_the_terminal_reward_lands_on_the_last_real_token():
    assert place_terminal_rewards(tensor([0.5, -2.0]), MASK).tolist() == [[0, 0, 0.5], [-2, 0, 0]]


def test_undiscounted_returns_are_the_rewards_to_come():
    rewards, mask = tensor([[0, 0, 0.25, 0, 0.5, 0]]), tensor([[True] * 5 + [False]])
    _, returns = gae(rewards, torch.zeros(1, 6), mask, gamma=1, lam=1)
    assert returns.tolist() == [[0.75, 0.75, 0.75, 0.5, 0.5, 0]]


def test_gae():
    rewards, values = tensor([[0, 1, 2.0], [3, JUNK, JUNK]]), tensor([[1, 2, 4.0], [1, JUNK, JUNK]])
    advantages, returns = gae(rewards, values, MASK, gamma=0.5, lam=0.5)
    # Errors: 0 + 1 - 1 = 0, 1 + 2 - 2 = 1, 2 + 0 - 4 = -2. From the end: -2, 1 - 2/4, 0 + 0.5/4.
    assert advantages.tolist() == [[0.125, 0.5, -2], [2, 0, 0]]
    assert returns.tolist() == [[1.125, 2.5, 2], [3, 0, 0]]


def test_importance_weights_are_truncated_from_above_alone():
    policy, sampler = tensor([[0.2, 0.8, 0.01], [0.3, JUNK, 1]]), tensor([[0.1, 0.1, 0.1], [0.3, 1, JUNK]])
    weights = truncated_importance_weights(policy.log(), sampler.log(), MASK, cap=3)
    assert_close(weights, tensor([[2, 3, 0.1], [1, 1, 1]]))


def test_kl_estimators():
    policy, reference = (
        tensor([[0.5, 0.25, 0.1], [0.2, JUNK, JUNK]]).log(),
        tensor([[0.25, 0.5, 0.1], [0.2, 1, 1]]).log(),
    )
    ln2 = math.log(2)
    assert_close(token_kl(policy, reference, MASK, "k1"), tensor([[ln2, -ln2, 0], [0, 0, 0]]))
    assert_close(token_kl(policy, reference, MASK, "k3"), tensor([[ln2 - 0.5, 1 - ln2, 0], [0, 0, 0]]))


def test_policy_loss_and_its_gradient():
    logprobs = tensor([[1.5, 0.5, 1.5], [0.5, JUNK, JUNK]]).log().requires_grad_()
    advantages = tensor([[2, 2, -1.0], [-1, JUNK, JUNK]])
    loss, clipped = map(torch.sum, policy_loss(logprobs, torch.zeros(2, 3), advantages, MASK, 0.2, 0.2))
    # -2 * 1.2 (clipped), -2 * 0.5, +1.5, +0.8 (clipped).
    assert (loss.item(), clipped.item()) == (pytest.approx(-1.1), 2)
    loss.backward()
    assert_close(logprobs.grad, tensor([[0, -1, 1.5], [0, 0, 0]]))


def test_value_loss_and_its_gradient():
    values = tensor([[1, 0.25, -1], [2, JUNK, JUNK]], requires_grad=True)
    returns = tensor([[2, 1, 1.0], [0, JUNK, JUNK]])
    loss, clipped = map(torch.sum, value_loss(values, torch.zeros(2, 3), returns, MASK, cliprange=0.5))
    # Squared errors: 1.5^2 (clipped), 0.75^2, 2^2, 2^2.
    assert (loss.item(), clipped.item()) == ((2.25 + 0.5625 + 4 + 4) / 2, 1)
    loss.backward()
    assert values.grad.tolist() == [[0, -0.75, -2], [2, 0, 0]]


def test_the_mean_is_over_tokens_and_not_rows():
    assert masked_mean(tensor([[0, 0, 0], [4, JUNK, JUNK]]), MASK) == 1


def test_whiten():
    # Mean 3, and variance (9 + 1 + 1 + 1) / 3 = 4.
    assert_close(whiten(tensor([[2, 2, 2], [6, JUNK, JUNK]]), MASK), tensor([[-0.5, -0.5, -0.5], [1.5, 0, 0]]))


@pytest.mark.parametrize("mask", [[True, True, True], [True, False, False], [False, False, False]])
def test_whitening_nothing_gives_zeros_and_finite_gradients(mask):
    values, mask = tensor([[3.0, 3.0, 3.0]], requires_grad=True), tensor([mask])
    whitened = whiten(values, mask)
    assert whitened.tolist() == [[0, 0, 0]]
    loss = policy_loss(values, values.detach(), whitened, mask, 0.2, 0.2)[0].sum()
    loss.backward()
    assert loss == 0
    assert values.grad.isfinite().all()


def test_explained_variance():
    returns = tensor([[2, 2, 2], [6, JUNK, JUNK]])
    assert explained_variance(returns / 2, returns, MASK) == 0.75
    assert explained_variance(returns, torch.ones(2, 3), MASK) == 0


def test_shapings():
    scores = tensor([[0.75, 0.25, 0.5], [1.0, JUNK, JUNK]])
    assert shaping.raw(scores, MASK).tolist() == [[0.75, 0.25, 0.5], [1, 0, 0]]
    assert shaping.clip(scores, MASK, 0.625).tolist() == [[0, -0.375, -0.125], [0, 0, 0]]
    assert shaping.problem_means(scores, MASK, tensor([4, 4])).tolist() == [[0.625], [0.625]]
    assert shaping.problem_means(scores, MASK, tensor([4, 5])).tolist() == [[0.5], [1]]


def test_leave_one_out_count_step_rewards_by_token_and_reduce_to_rloo():
    mask = torch.cat([MASK, MASK])
    rewards = tensor([[-1, 0, 1], [0.5, JUNK, JUNK], [0, 0, 1], [0.25, JUNK, JUNK]])
    advantages, returns = leave_one_out(rewards, mask, size=2, gamma=1)
    assert returns[0].tolist() == [0, 1, 1]
    assert advantages.tolist() == [[-0.5, 0.5, 0.5], [0.5, 0, 0], [0.75, 0.75, 0.75], [-0.75, 0, 0]]
