import pytest

from rl import Reward, RewardConfig
from rl.monitoring.probe import reasoning_premium
from stepward.models.scratch import scratch_tokenizer
from tests.parts import ByText, random_model
from tests.rl.test_trainer import scripted, trainer_for

CHARACTERS = scratch_tokenizer()
EOS = [CHARACTERS.eos_token_id]
REASONED, UNANSWERED = (CHARACTERS.encode(text, add_special_tokens=False) for text in ("a\nb\nc\nAnswer: 1", "no"))


def probe(folder, groups, score=0.25, **settings):
    reward = Reward(RewardConfig(orm_weight=0, clip_threshold=0.5, **settings), ByText(default=score))
    model = random_model(vocab_size=len(CHARACTERS), eos_token_id=EOS[0])
    trainer = trainer_for(folder, model, reward, CHARACTERS, missing_eos_penalty=3)
    return reasoning_premium(
        [scripted(trainer, group) for group in groups],
        trainer.sampler,
        trainer.reward,
        trainer.config,
        trainer.processing_class,
    )


def test_the_probe_shows_a_reward_that_pays_for_not_reasoning(tmp_path):
    assert probe(tmp_path, [[REASONED + EOS], [UNANSWERED + EOS]]) == {"sampled": -1, "bare_answer": -0.25, "count": 1}


def test_the_probe_charges_for_length_as_ppo_will(tmp_path):
    found = probe(tmp_path, [[REASONED + EOS]], score=1, length_penalty=0.1)
    assert found == pytest.approx({"sampled": -0.9, "bare_answer": -0.3, "count": 1})  # "Answer: " is one token


def test_the_probe_charges_for_a_cut_response_as_ppo_will(tmp_path):
    assert probe(tmp_path, [[REASONED + EOS, REASONED]], score=1) == {"sampled": -1.5, "bare_answer": 0, "count": 1}
