import pytest

from scripts.search_tables import lead_at_equal_tokens


def curve(*rows):
    return [{"n": 2**power, "tokens": tokens, "accuracy": accuracy} for power, (tokens, accuracy) in enumerate(rows, 1)]


def test_a_search_is_compared_with_another_between_the_others_budgets_and_not_above_them():
    beam = curve((100, 0.2), (400, 0.6))
    mcts = curve((50, 0.9), (200, 0.5), (400, 0.5), (401, 0.9))
    leads = [lead_at_equal_tokens(mcts, beam, n) for n in (2, 4, 8, 16)]
    assert leads == [pytest.approx(0.7), pytest.approx(0.1), pytest.approx(-0.1), None]
