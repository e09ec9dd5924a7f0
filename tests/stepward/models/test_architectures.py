"""Model families that depart from Llama's layout, each as a tiny random model."""

import copy
from dataclasses import replace

import pytest
import torch
from peft import LoraConfig
from transformers import AutoConfig, AutoModelForCausalLM

from rl import PPOTrainer, Reward
from rl.learning.advantages import compute_advantages
from rl.masked import no_reduce
from stepward.config import ModelSettings
from stepward.models.engine.forward import enable_packing, hidden_states
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from stepward.models.loading import peft_config
from tests.parts import ARCHITECTURES
from tests.rl.test_trainer import CONFIG, PROBLEMS, RAW, TOKENIZER, Digits, curves

TEXT = ARCHITECTURES["llama"] | {"vocab_size": 400, "initializer_range": 0.2, "pad_token_id": 0, "eos_token_id": 2}


def build(architecture, **values):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **values)).eval()


def phi(threshold=16):
    rope = {"rope_type": "longrope", "short_factor": [1.0] * 4, "long_factor": [2.0, 4.0, 8.0, 16.0]}
    lengths = {"max_position_embeddings": 128, "original_max_position_embeddings": threshold}
    return build("phi3", **TEXT, **lengths, rope_parameters=rope)


def deepseek(v_head_dim):
    widths = {"qk_rope_head_dim": 4, "qk_nope_head_dim": 8, "v_head_dim": v_head_dim}
    values = TEXT | widths | {"num_key_value_heads": 4, "kv_lora_rank": 8, "q_lora_rank": 8}
    return build("deepseek_v3", **values, first_k_dense_replace=2)


def llama4():
    return build("llama4_text", **TEXT, head_dim=8, intermediate_size_mlp=48, num_local_experts=2)


def gemma3():
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"image_size": 8, "patch_size": 4}
    return build("gemma3", text_config=TEXT | {"head_dim": 8}, vision_config=vision, mm_tokens_per_image=4)


@torch.no_grad()
def assert_samples_like_full_passes(model, prompts, batch_size=64):
    plain, requests = copy.deepcopy(model), [Request(prompt, 8, seed) for seed, prompt in enumerate(prompts)]
    for prompt, found in zip(prompts, Sampler(model, (), batch_size).sample(requests, Decoding()), strict=True):
        expected = [
            plain(torch.tensor([prompt + found.tokens[:at]])).logits[0, -1].log_softmax(-1)[token].item()
            for at, token in enumerate(found.tokens)
        ]
        assert len(expected) == 8
        assert found.logprobs == pytest.approx(expected, abs=1e-4)


def trained(folder, model, adapter=None, **settings):
    config = replace(CONFIG, total_episodes=8, critic_warmup_steps=0, **settings)
    options = {"config": config, "output_dir": folder, "peft_config": adapter, "precision": "float32"}
    trainer = PPOTrainer(model, TOKENIZER, Reward(RAW, Digits()), PROBLEMS, **options)
    with_gradients = set()
    tuned = {name: weight for name, weight in trainer.model.named_parameters() if weight.requires_grad}
    for name, weight in tuned.items():
        weight.register_post_accumulate_grad_hook(lambda _, name=name: with_gradients.add(name))
    trainer.train()
    assert with_gradients == tuned.keys()  # or DDP would fail
    return trainer


@pytest.mark.parametrize("is_packed", [True, False])
def test_longrope_gives_each_sequence_of_a_batch_the_states_that_it_has_alone(is_packed):
    sequences = [tuple(range(3, 3 + length)) for length in (6, 16, 17, 30)]
    plain, model = phi(), phi()
    assert not is_packed or enable_packing(model)
    expected = torch.cat([plain.base_model(torch.tensor([s])).last_hidden_state[0] for s in sequences])
    found = hidden_states(model.base_model, sequences, [range(len(s)) for s in sequences])
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=1e-4)


@pytest.mark.parametrize("batch_size", [2, 64])
def test_longrope_samples_below_across_and_above_its_threshold(batch_size):
    prompts = [tuple(range(3, 3 + length)) for length in (4, 12, 12, 16, 17, 30)]
    assert_samples_like_full_passes(phi(), prompts, batch_size)


def test_ppos_ratio_starts_at_1_when_responses_cross_longropes_threshold(tmp_path):
    trained(tmp_path, phi(24), response_length=24, num_ppo_epochs=1, num_mini_batches=1)
    assert curves(tmp_path)[0]["policy/ratio"] == pytest.approx(1, abs=1e-5)


def test_tokens_that_earn_nothing_stay_where_longrope_reads_the_length(tmp_path):
    config = replace(CONFIG, advantages="grpo", num_generations=2, kl_coef=0, response_length=24)
    options = {"config": config, "output_dir": tmp_path, "precision": "float32"}
    trainer = PPOTrainer(phi(24), TOKENIZER, Reward(RAW, Digits()), PROBLEMS, **options)
    experience = compute_advantages(trainer.score(trainer.roll_out(0), 0), trainer.config, no_reduce)
    experience.advantages.zero_()[:, 0] = 1
    assert any(len(episode.prompt) < 24 < len(episode.inputs) for episode in experience.episodes)
    for part in experience.passes(trainer.config, trainer.model):
        logprobs, _ = trainer.model(part.episodes)
        torch.testing.assert_close(logprobs, part.logprobs[part.is_response], atol=1e-4, rtol=0)


@pytest.mark.parametrize("v_head_dim", [6, 20])
def test_values_may_have_another_width_than_keys(v_head_dim):
    assert enable_packing(deepseek(v_head_dim))
    assert_samples_like_full_passes(deepseek(v_head_dim), [(3, 4, 5), (3, 4, 6, 7)])


@pytest.mark.parametrize("use_peft", [False, True])
def test_ppo_trains_llama_4_whose_base_model_is_the_whole_model(use_peft, tmp_path):
    adapter = peft_config(ModelSettings(use_peft=use_peft))
    trained(tmp_path, llama4(), adapter, num_ppo_epochs=1, num_mini_batches=1)
    assert curves(tmp_path)[0]["policy/ratio"] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("adapter", [None, LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM")])
def test_a_vision_tower_is_neither_tuned_nor_adapted(adapter, tmp_path):
    trainer = trained(tmp_path, gemma3(), adapter)
    assert not [name for name, _ in trainer.model.named_parameters() if "vision" in name and "lora" in name]


@pytest.mark.parametrize("adapter", [None, LoraConfig(target_modules="all-linear", task_type="CAUSAL_LM")])
def test_a_checkpoint_that_lists_the_vision_tower_as_trainable_resumes(adapter, tmp_path, monkeypatch):
    def train(**options):
        config = replace(CONFIG, total_episodes=24, save_steps=1, save_total_limit=3, separate_critic=True)
        settings = {
            "config": config,
            "output_dir": tmp_path,
            "peft_config": copy.deepcopy(adapter),
            "precision": "float32",
        }
        PPOTrainer(gemma3(), TOKENIZER, Reward(RAW, Digits()), PROBLEMS, **settings).train(**options)
        return [row["loss"] for row in curves(tmp_path)]

    with monkeypatch.context() as released:
        released.setattr("rl.trainer.restrict_training", lambda _, adapter: adapter)
        unbroken = train()
    assert train(resume_from_checkpoint=str(tmp_path / "checkpoint-4")) == pytest.approx(unbroken, abs=1e-6)
