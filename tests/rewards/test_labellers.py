import pytest

from rewards.labellers.exact import exact_labels
from rewards.labellers.made import bare_answer_negatives
from rewards.labellers.rollout import rollout_labels
from stepward.config import FormatConfig
from stepward.engine.draws import Completion, Decoding
from stepward.generator import Sample
from stepward.records import Problem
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


class Scripted:
    """Reaches the answer from each beginning as often as the script says."""

    form = FormatConfig()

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
    labelled, tokens = rollout_labels(solutions, problems, generator, 4, Decoding(), seed=0)
    assert [s.labels for s in labelled] == [(0.75, 0, 0), (0.75, 1, 1), (0.75, None), (), (None, None)]
    assert (len(generator.asked), tokens) == (3, 24)


def test_a_made_bare_answer_is_a_negative_for_both_models_even_when_right():
    solutions = [solution("2+2=4\nAnswer: 4", gold="4")] * 10 + [solution("no answer\nhere")] * 10
    made = bare_answer_negatives(solutions, 0.3, seed=0)
    assert [(s.steps, s.labels, s.outcome, s.made) for s in made] == [(("Answer: 4",), (0,), 0, "bare_answer")] * 3
