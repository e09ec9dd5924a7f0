import numpy as np
import pytest

from rewards.search.scoring import score_solutions
from stepward.errors import InputError
from tests.selection.scripted import Judge, scored

SOLUTIONS = [scored("a\nAnswer: 7").solution]


def test_a_scorer_may_return_arrays():
    steps, whole = Judge(lambda *_: np.float32([0.5, 1])), Judge(lambda *_: np.float32(0.25))
    assert score_solutions("prm", steps, SOLUTIONS, None) == [[0.5, 1]]
    assert score_solutions("orm", whole, SOLUTIONS, None) == [0.25]


@pytest.mark.parametrize(
    ("kind", "scores"), [("prm", [0.5]), ("prm", 0.5), ("prm", [0.5, -3]), ("orm", [0.5, 0.5]), ("orm", float("nan"))]
)
def test_what_is_not_one_probability_for_each_is_refused(kind, scores):
    with pytest.raises(InputError, match=r"Judge\.score must return a probability"):
        score_solutions(kind, Judge(lambda *_: scores), SOLUTIONS, None)
