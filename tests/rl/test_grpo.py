from dataclasses import replace

import pytest
import torch
from datasets import Dataset
from torch import tensor
from torch.testing import assert_close
from trl import GRPOConfig, GRPOTrainer

from rl import PPOTrainer, Reward, RewardConfig
from rl.learning.advantages import group_relative
from rl.rollouts.filtered import filter_groups
from stepward import InputError, Problem
from stepward.generation.generator import Sample
from tests.parts import ByText, random_model, solution
from tests.rl.test_trainer import (
    CONFIG,
    EOS,
    RAW,
    TOKENIZER,
    A,
    B,
    Digits,
    curves,
    experience_of,
    scripted,
    trainer_for,
)

REWARDS = [0.0, 1.0, 0.25, 1.0, 0.5, 0.5, 0.5, 0.5, 0.0, -1.0, 0.0, 0.0]  # three groups, of which one is a tie


def nudge(model):
    """The same change in both trainers, which moves the ratio past the clip and the policy from its reference."""
    torch.manual_seed(1)
    for weight in model.parameters():
        weight.data += 0.01 * torch.randn_like(weight)


@pytest.mark.parametrize(
    ("beta", "settings"),
    [
        (0.0, {}),
        (0.04, {"loss_type": "grpo"}),
        (0.0, {"loss_type": "grpo"}),
        (0.0, {"loss_type": "dr_grpo", "scale_rewards": "none"}),
        (0.1, {"epsilon_high": 0.28, "scale_rewards": "batch"}),
    ],
)
def test_with_terminal_rewards_advantages_loss_and_gradients_are_those_of_trl(tmp_path, beta, settings):
    random_model(vocab_size=400).save_pretrained(tmp_path / "model")
    shared = {"num_generations": 4, "per_device_train_batch_size": 12, "temperature": 0.8, **settings}
    arguments = GRPOConfig(
        tmp_path / "trl",
        beta=beta,
        max_completion_length=10,
        num_iterations=2,
        use_cpu=True,
        bf16=False,
        activation_checkpointing=False,
        report_to="none",
        generation_kwargs={"suppress_tokens": [0], "sequence_bias": [[[2], 5.0]]},
        **shared,
    )
    prompts = Dataset.from_dict({"prompt": ["Add 1."] * 3})
    theirs = GRPOTrainer(str(tmp_path / "model"), lambda **_: REWARDS, arguments, prompts, processing_class=TOKENIZER)
    theirs.model.train()
    theirs.current_gradient_accumulation_steps = 1
    batch = theirs._generate_and_score_completions([{"prompt": "Add 1."}] * 12)
    mask = batch["completion_mask"].bool()
    assert len(set(mask.sum(1).tolist())) > 2
    nudge(theirs.model)
    their_loss = theirs.compute_loss(theirs.model, batch)
    their_loss.backward()

    rewards = iter(REWARDS)
    config = RewardConfig(prm_weight=0, orm_weight=0, no_answer_penalty=0)
    ours = trainer_for(
        tmp_path,
        random_model(vocab_size=400),
        Reward(config, outcome_function=lambda _: next(rewards)),
        advantages="grpo",
        kl_coef=beta,
        missing_eos_penalty=None,
        gradient_accumulation_steps=1,
        max_tokens_per_pass=40,
        **shared,
    )
    responses = [row[own].tolist() for row, own in zip(batch["completion_ids"], mask, strict=True)]
    experience = experience_of(ours, scripted(ours, responses, tuple(batch["prompt_ids"][0].tolist())))
    nudge(ours.model.policy)
    our_loss, loss_sums = ours.learn(ours.model, experience, beta)

    assert_close(experience.advantages, batch["advantages"][:, None] * mask, atol=1e-5, rtol=0)
    assert_close(our_loss, their_loss.detach(), atol=1e-5, rtol=0)
    gradients = [{name: w.grad for name, w in model.named_parameters()} for model in (ours.model.policy, theirs.model)]
    assert_close(*gradients, atol=1e-5, rtol=0)
    assert gradients[0]["lm_head.weight"].abs().max() > 1e-3
    assert sum(sums["policy/clip_fraction"] for sums in loss_sums) > 0
    assert sum(sums["tokens"] for sums in loss_sums) == mask.sum() - (0 if beta else mask[4:8].sum())  # the tie


def test_a_steps_reward_reaches_its_tokens_and_those_before_it():
    rewards, mask = tensor([[0, -1, 0, 1.0], [0, 0, 1, 99]]), tensor([[True] * 4, [True, True, True, False]])
    # The returns are 0 0 1 1 and 1 1 1, so their means are 0.5 0.5 1 1.
    advantages, _ = group_relative(rewards, mask, size=2, gamma=1, scale="none")
    assert advantages.tolist() == [[-0.5, -0.5, 0, 0], [0.5, 0.5, 0, 0]]


def test_steps_that_earn_nothing_gain_nothing():
    rewards, mask = tensor([[0, 0, 0, 0, 1.0], [0, 1, 0, 0, 0]]), torch.arange(5) < tensor([[5], [2]])
    assert group_relative(rewards, mask, size=2, gamma=1, scale="group")[0].abs().max() == 0


@pytest.mark.parametrize("scale", ["group", "batch"])
def test_equal_totals_do_not_blow_up_the_advantages(scale):
    rewards, mask = tensor([[-1, 0, 0.0], [0, 0, -1]]), torch.ones(2, 3, dtype=torch.bool)
    advantages, _ = group_relative(rewards, mask, size=2, gamma=1, scale=scale)
    assert_close(advantages, tensor([[0, 1, 1], [0, -1, -1]]) * 0.5**0.5, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("scale", "expected"), [("auto", 0.0035), ("group", 0.693), ("batch", 0.693)])
@pytest.mark.parametrize("source", ["prm", "step_function"])
def test_by_default_noise_in_step_rewards_is_not_scaled_up(tmp_path, source, scale, expected):
    earned = {"a": 1.0, "b": 0.993}
    reward = Reward(RAW, ByText(earned))
    if source == "step_function":
        reward = Reward(replace(RAW, prm_weight=0), step_function=lambda own: [earned[own.text]])
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), reward, advantages="grpo", scale_rewards=scale)
    samples = scripted(trainer, [[A, EOS], [B, EOS]])
    assert experience_of(trainer, samples).advantages[0, 0] == pytest.approx(expected, abs=1e-3)


def batches(*answers):
    """Each string is a batch of groups of two, with 1 for a right answer."""
    for batch in answers:
        yield [Sample(solution(f"Answer: {x}", f"{batch}{at // 2}", "1"), (), None) for at, x in enumerate(batch)]


def test_dynamic_sampling_draws_until_every_group_is_mixed():
    kept, sampled = filter_groups(batches("1110", "0000", "0111", "1010"), size=2)
    assert [sample.solution.question for sample in kept] == ["11101", "11101", "01110", "01110"]
    assert len(sampled) == 12


def test_where_too_few_groups_are_mixed_others_fill_the_batch():
    kept, _ = filter_groups(batches("1100", "0010"), size=2)
    assert [sample.solution.answer for sample in kept] == list("1011")


def test_a_group_whose_partial_credits_differ_is_kept():
    (batch,) = batches("0000")
    credits = zip(batch, (0.5, 0.5, 0.1, 0.9), strict=True)
    graded = [replace(sample, solution=sample.solution.with_context(None, credit)) for sample, credit in credits]
    kept, _ = filter_groups([graded, *batches("0110")], size=2)
    assert [sample.solution.partial_credit for sample in kept] == [0.1, 0.9, 0, 0]


def test_grpo_with_dynamic_sampling_resumes_exactly(tmp_path):
    def train(**options):
        settings = {"total_episodes": 32, "save_steps": 2, "filter_groups": True, "max_num_gen_batches": 3}
        trainer_for(tmp_path, advantages="grpo", **settings).train(**options)
        return curves(tmp_path)

    rows = train()
    assert [row["response/sampled"] for row in rows] == [24] * 4  # a random model is never right
    assert train(resume_from_checkpoint=str(tmp_path / "checkpoint-8")) == rows


def test_dynamic_sampling_needs_a_verdict(tmp_path):
    config = replace(CONFIG, filter_groups=True)
    with pytest.raises(InputError, match="filter_groups needs gold answers"):
        PPOTrainer(
            random_model(), TOKENIZER, Reward(RAW, Digits()), [Problem("1", "q")], config=config, output_dir=tmp_path
        )
