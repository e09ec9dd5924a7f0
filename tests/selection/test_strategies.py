import pytest

from rewards.scorers import aggregate
from selection import Candidate, pick
from selection.comparison import Pool, budgets, compare, pass_at
from selection.strategies import votes


def test_equal_answers_vote_together_and_missing_ones_do_not_vote():
    answers = [None, None, "2", "2", None, "3/4", None, "0.75", r"\frac{6}{8}"]
    candidates = [Candidate(answer) for answer in answers]
    assert votes(candidates) == [0, 0, 2, 2, 0, 3, 0, 3, 3]
    assert answers[pick("majority", candidates)] == "3/4"


def test_a_short_unfinished_solution_does_not_win_on_the_product():
    scores = [(None, []), (None, [0.99]), ("7", [0.9, 0.9, 0.9])]
    candidates = [Candidate(answer, prm_score=aggregate(steps, "product")) for answer, steps in scores]
    assert candidates[2].prm_score == pytest.approx(0.729)
    assert pick("prm", candidates) == 2


def test_aggregates():
    assert [aggregate([0.5, 0.25, 0.75], how) for how in ("mean", "min", "product", "last")] == [
        0.5,
        0.25,
        0.09375,
        0.75,
    ]


def test_a_strategy_without_its_scores_is_refused():
    with pytest.raises(ValueError, match="orm_score"):
        pick("orm", [Candidate("1", prm_score=0.5)])


def test_pass_at_n_and_budgets():
    assert [pass_at(n, right=1, size=4) for n in (1, 2, 4)] == [0.25, 0.5, 1]
    assert pass_at(2, right=2, size=4) == pytest.approx(5 / 6)
    assert (budgets(1), budgets(6), budgets(16)) == ([1], [1, 2, 4, 6], [1, 2, 4, 8, 16])


def test_each_strategy_at_each_budget_by_hand():
    candidates = (
        Candidate("1", 0.2, 0.9),
        Candidate("7", 0.9, 0.1),
        Candidate("1", 0.3, 0.2),
        Candidate("2", 0.1, 0.3),
    )
    pool = Pool(candidates, is_correct=(False, True, False, False), tokens=40)
    rows = compare([pool], ["cot", "majority", "orm", "prm", "oracle"])
    table = {}
    for row in rows:
        table.setdefault(row["strategy"], []).append(row["accuracy"])
        assert row["tokens"] == 10 * row["n"]
    assert table == {
        "cot": [0.25],
        "majority": [0.25, 0, 0],
        "orm": [0.25, 0, 0],
        "prm": [0.25, 0.5, 1],
        "oracle": [0.25, 0.5, 1],
    }
