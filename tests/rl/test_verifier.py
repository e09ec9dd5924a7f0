"""PPO's reward and its probe under a verifier that is a function."""

from dataclasses import replace

from rl import Reward, RewardConfig
from rl.monitoring.probe import reasoning_premium
from stepward import Problem, load_verifier
from stepward.config import FormatConfig
from stepward.generation.generator import read_solutions
from stepward.models.scratch import scratch_tokenizer
from tests.parts import random_model
from tests.rl.test_trainer import scripted, trainer_for

PROBLEM = Problem("1", "q", metadata={"scores": {"a\nb": 1, "c": 0.25, "": 0, "<think>d": 1, "a\nAnswer: 1": 1}})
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


def test_the_probe_asks_the_verifier_about_the_bare_answer(tmp_path):
    tokenizer = scratch_tokenizer()
    model = random_model(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id)
    trainer = trainer_for(
        tmp_path, model, Reward(RewardConfig(prm_weight=0, orm_weight=0, checker_weight=1)), tokenizer
    )
    trainer.generator.verifier = VERIFIER
    (sample,) = scripted(
        trainer, [[*tokenizer.encode("a\nAnswer: 1", add_special_tokens=False), tokenizer.eos_token_id]]
    )
    (solution,) = read_solutions([PROBLEM], [sample.solution.text], [False], FormatConfig(), VERIFIER)
    found = reasoning_premium(
        [[replace(sample, solution=solution)]],
        trainer.sampler,
        trainer.reward,
        trainer.config,
        trainer.processing_class,
    )
    assert found == {"sampled": 1, "bare_answer": 0, "count": 1}
