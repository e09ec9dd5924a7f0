"""On-policy distillation, with small random teachers."""

from statistics import fmean

import pytest
import torch
from torch.testing import assert_close

from rl import Reward, RewardConfig
from rl.learning.advantages import compute_advantages
from rl.learning.tree_credit import draw_shares
from rl.masked import no_reduce
from stepward.errors import InputError
from stepward.models.engine.sampling import Completion
from stepward.models.scratch import scratch_tokenizer
from tests.parts import random_model
from tests.rl.test_trainer import TOKENIZER, curves, trainer_for
from tests.rl.test_tree import tree_trainer

ALONE = Reward(RewardConfig(prm_weight=0, orm_weight=0, teacher_weight=0.5, no_answer_penalty=0))


def saved(folder, architecture="llama", vocab_size=400, tokenizer=TOKENIZER, **options):
    model = random_model(architecture, vocab_size, seed=1, **options)
    model.save_pretrained(folder / "teacher")
    tokenizer.save_pretrained(folder / "teacher")
    return model, str(folder / "teacher")


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])  # with packed passes, and without
@torch.no_grad()
def test_a_token_earns_the_teachers_log_prob_less_the_policys_and_nothing_of_later_tokens(tmp_path, architecture):
    teacher, name = saved(tmp_path, architecture, vocab_size=416)
    trainer = trainer_for(tmp_path, reward=ALONE, teacher=name, advantages="grpo", missing_eos_penalty=0)
    experience = compute_advantages(trainer.score(trainer.roll_out(0), 0), trainer.config, no_reduce)

    def logprobs(model, episode):
        logits = model(torch.tensor([episode.prompt + episode.response])).logits[0, len(episode.prompt) - 1 : -1]
        return (logits / 0.8).log_softmax(-1)[range(len(logits)), list(episode.response)]

    policy = random_model(vocab_size=400)
    for episode, advantages in zip(experience.episodes, experience.advantages, strict=True):
        expected = 0.5 * (logprobs(teacher, episode) - logprobs(policy, episode))
        assert_close(advantages[: len(expected)], expected, atol=1e-4, rtol=0)
        assert not advantages[len(expected) :].any()


def test_in_a_tree_a_step_counts_as_often_as_it_was_drawn(tmp_path):
    settings = {"rollouts": "tree", "num_generations": 4, "gradient_accumulation_steps": 1, "num_mini_batches": 1}
    trainer = trainer_for(tmp_path, reward=ALONE, teacher=saved(tmp_path)[1], **settings)
    responses = [(50, 2), (60, 2), (50, 2), (50, 2)]
    trainer.generator._complete = lambda *_: [Completion(tokens, (-1.0, -1.0), True) for tokens in responses]
    rollouts = trainer.score(trainer.roll_out(0), 0)
    shares = compute_advantages(rollouts, trainer.config, no_reduce).advantages / rollouts.distillation
    found = {episode.response[0]: row.tolist() for episode, row in zip(rollouts.episodes, shares, strict=True)}
    assert found == {50: pytest.approx([0.75, 0.75]), 60: pytest.approx([0.25, 0.25])}


def test_in_a_search_the_draws_after_a_prefix_weigh_one_in_all(tmp_path):
    trainer = tree_trainer(tmp_path)
    forest = trainer.roll_out(0).forest
    prefixes = [node for tree in forest.trees for node in tree.nodes if node.children]
    assert len({node.expansions for node in prefixes}) > 1
    shares = draw_shares(forest)
    for node in prefixes:
        assert sum(shares[forest.numbers[child]] for child in node.children.values()) == pytest.approx(1)


@pytest.mark.parametrize("settings", [{}, {"advantages": "grpo"}, {"rollouts": "tree"}])
def test_the_policy_moves_towards_the_teacher(tmp_path, settings):
    name = saved(tmp_path, initializer_range=0.02)[1]
    settings = {"total_episodes": 240, "learning_rate": 0.01, "kl_coef": 0} | settings
    trainer_for(tmp_path, reward=ALONE, teacher=name, **settings).train()
    per_token = [row["reward/teacher"] / row["response/tokens"] for row in curves(tmp_path)]
    assert fmean(per_token[:4]) < -0.2 and fmean(per_token[-4:]) > 0.6 * fmean(per_token[:4])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": scratch_tokenizer()}, "of the policy's tokens differ"),
        ({"vocab_size": 399}, "399 token ids"),
        ({"max_position_embeddings": 8}, "the teacher reads at most 8"),
    ],
)
def test_a_teacher_that_cannot_read_the_episodes_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        trainer_for(tmp_path, reward=ALONE, teacher=saved(tmp_path, **options)[1])


def test_a_weight_with_no_teacher_is_refused(tmp_path):
    with pytest.raises(InputError, match="teacher_model"):
        trainer_for(tmp_path, reward=ALONE)
