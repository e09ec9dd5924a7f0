"""PPO's reward under a verifier that is a function."""

from rl import Reward, RewardConfig
from stepward import Problem, load_verifier
from stepward.config import FormatConfig
from stepward.generation.generator import read_solutions

PROBLEM = Problem("1", "q", metadata={"scores": {"a\nb": 1, "c": 0.25, "": 0, "<think>d": 1}})
VERIFIER = load_verifier(lambda problem, response: problem.metadata["scores"].get(response, 0), concurrency=1)


class Trusting:
    def score(self, questions, solutions):
        return [0.5] * len(solutions)


def test_a_passed_response_needs_no_answer_line_and_a_score_is_partial_credit():
    texts = ["a\nb", "c", "", "<think>d"]
    solutions = read_solutions([PROBLEM] * 4, texts, [False] * 4, FormatConfig(), VERIFIER)
    parts = Reward(RewardConfig(prm_weight=0, checker_weight=2), orm=Trusting())(solutions).at_end
    assert parts["checker"].tolist() == [2, 0.5, 0, 2]
    assert parts["orm"].tolist() == [0.5, 0.5, 0, 0.5]
    assert parts["no_answer"].tolist() == [0, 0, -1, 0]
