"""PPO from Python, on a random model whose every update moves its log-probs far."""

import copy
import gc
import os
import shutil
import weakref
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from rl import PPOTrainer, Reward
from rl.learning.actor_critic import Episode
from stepward import InputError
from stepward.config import FormatConfig, SamplingConfig
from stepward.generation.generator import Generator, Task
from stepward.models.engine.sampling import Decoding, Request
from tests.parts import random_model
from tests.rl.test_trainer import CONFIG, LORA, PROBLEMS, RAW, TOKENIZER, Digits, curves

pytestmark = pytest.mark.slow

VLLM = SamplingConfig(backend="vllm")
ROUNDING = 1e-3


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    random_model(vocab_size=400, head_dim=32, eos_token_id=list(range(2, 40))).save_pretrained(folder)
    return folder


def trainer_for(saved, folder, lora=False, sampling=VLLM, precision="float32", **settings):
    return PPOTrainer(
        AutoModelForCausalLM.from_pretrained(saved),
        TOKENIZER,
        Reward(RAW, Digits()),
        PROBLEMS,
        config=replace(CONFIG, total_episodes=32, learning_rate=2e-2, save_steps=2, **settings),
        output_dir=folder,
        peft_config=copy.deepcopy(LORA) if lora else None,
        sampling=sampling,
        precision=precision,
    )


def gaps(folder):
    return [row["policy/sampler_gap"] for row in curves(folder)]


@torch.no_grad()
def gap_of(trainer, samples):
    logprobs, _ = trainer.model([Episode(sample.prompt, sample.completion.tokens) for sample in samples])
    return (logprobs.cpu() - torch.tensor([p for sample in samples for p in sample.completion.logprobs])).abs().mean()


@pytest.mark.parametrize(("lora", "advantages"), [(False, "gae"), (True, "gae"), (True, "grpo")])
def test_samples_follow_the_weights_through_updates_a_resume_and_the_best_checkpoint(saved, tmp_path, lora, advantages):
    trainer = trainer_for(saved, tmp_path, lora, advantages=advantages)
    first = trainer.roll_out(0).samples
    trainer.train()
    whole = curves(tmp_path)
    assert len(whole) == 4 and 0 < max(gaps(tmp_path)) < ROUNDING
    assert gap_of(trainer, first) > 100 * ROUNDING  # what weights that were left behind would give
    assert all(row["policy/importance_weight"] == pytest.approx(1, abs=ROUNDING) for row in whole)

    last = trainer.roll_out(0).samples
    trainer.state.best_global_step = 2 * trainer.schedule.steps_per_update
    assert trainer.load_best() == 2
    assert gap_of(trainer, trainer.roll_out(0).samples) < ROUNDING < gap_of(trainer, last) / 10

    shutil.rmtree(tmp_path / f"checkpoint-{trainer.state.global_step}")
    del trainer
    trainer_for(saved, tmp_path, lora, advantages=advantages).train(resume_from_checkpoint=True)
    resumed = curves(tmp_path)
    assert resumed[:2] == whole[:2] and len(resumed) == 4 and max(gaps(tmp_path)) < ROUNDING
    assert resumed[2]["policy/kl"] == pytest.approx(whole[2]["policy/kl"], rel=0.01)


def test_trees_continue_from_the_sampled_tokens(saved, tmp_path):
    trainer_for(saved, tmp_path, lora=True, rollouts="tree", advantages="auto").train()
    assert len(gaps(tmp_path)) == 4 and 0 < max(gaps(tmp_path)) < ROUNDING


def test_weights_that_are_not_sent_show_in_the_curves(saved, tmp_path, monkeypatch):
    trainer = trainer_for(saved, tmp_path)
    monkeypatch.setattr(trainer.generator, "sync_weights", lambda: None)
    trainer.train()
    assert gaps(tmp_path)[0] < ROUNDING < min(gaps(tmp_path)[1:]) / 100
    assert max(row["policy/importance_truncated"] for row in curves(tmp_path)) > 0


def test_float32_weights_reach_an_engine_in_bfloat16(saved, tmp_path):
    trainer_for(saved, tmp_path, precision="bfloat16").train()
    assert ROUNDING < max(gaps(tmp_path)) < 0.1


def test_smollm3_runs_on_transformers_classes_and_leaves_them_to_the_trainer(tmp_path):
    model = random_model("smollm3", vocab_size=400, head_dim=32, eos_token_id=list(range(2, 40)))
    model.save_pretrained(tmp_path / "model")
    for name in ("first", "second"):
        trainer_for(tmp_path / "model", tmp_path / name, lora=True).train()
        assert 0 < max(gaps(tmp_path / name)) < ROUNDING < abs(curves(tmp_path / name)[-1]["policy/kl"])


def test_it_samples_as_the_engine_does(saved, tmp_path):
    theirs = trainer_for(saved, tmp_path, response_length=40).generator
    ours = Generator(theirs.sampler.model, TOKENIZER, FormatConfig(), 40)

    def tokens(generator, tasks, n, decoding, seed=0):
        return [sample.completion.tokens for sample in generator.sample(tasks, n, decoding, seed)]

    tasks = [*PROBLEMS, Task(PROBLEMS[0], "So 1+1=2\n")]
    greedy = tokens(ours, tasks, 1, Decoding(0))
    assert tokens(theirs, tasks, 1, Decoding(0)) == tokens(theirs, tasks, 1, Decoding(2, top_k=1)) == greedy
    assert [sample.completion.tokens for sample in theirs.sample_and_greedy(PROBLEMS, Decoding(), 0)[1]] == greedy[:-1]

    drawn = tokens(theirs, PROBLEMS[:2], 8, Decoding())
    assert drawn[8:] == tokens(theirs, PROBLEMS[1:2], 8, Decoding()) != tokens(theirs, PROBLEMS[1:2], 8, Decoding(), 1)
    assert len(set(drawn)) > 12 and len({row[-1] for row in drawn}) > 5
    assert all(min(row[:-1], default=40) not in range(2, 40) and (row[-1] < 40 or len(row) == 40) for row in drawn)


def test_more_prompts_than_one_step_can_prefill_keep_their_seeds(saved, tmp_path):
    engine = trainer_for(saved, tmp_path).generator.engine
    requests = [Request((number,) * 50, 3, seed=number) for number in range(100, 200)]
    together = engine.generate(requests, Decoding(), None)
    halves = [row for half in (requests[:50], requests[50:]) for row in engine.generate(half, Decoding(), None)]
    assert [[token for token, _ in row] for row in together] == [[token for token, _ in row] for row in halves]


def test_an_engine_leaves_the_process_as_it_was(saved, tmp_path):
    trainer = trainer_for(saved, tmp_path)
    assert not {"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_PORT"} & set(os.environ)
    runner = trainer.generator.engine._trl.llm.llm_engine.model_executor.driver_worker.model_runner
    held = [weakref.ref(tensor) for tensor in (runner.kv_caches[0], next(runner.model.parameters()))]
    del trainer, runner
    gc.collect()
    gc.collect()
    assert [tensor() for tensor in held] == [None, None]


def test_a_batch_has_no_more_tokens_than_its_sequences_can_hold(saved, tmp_path):
    trainer = trainer_for(saved, tmp_path, sampling=replace(VLLM, batch_size=4, vllm_max_model_length=100))
    assert trainer.generator.engine._trl.llm.llm_engine.vllm_config.scheduler_config.max_num_batched_tokens == 400
    assert gap_of(trainer, trainer.roll_out(0).samples) < ROUNDING


def test_what_vllm_cannot_hold_is_refused(saved, tmp_path):
    with pytest.raises(InputError, match=r"vLLM reads at most 12\. Raise sampling\.vllm_max_model_length"):
        trainer_for(saved, tmp_path, sampling=replace(VLLM, vllm_max_model_length=12)).train()
    with pytest.raises(InputError, match=r"vLLM cannot start.*max_model_len"):
        trainer_for(saved, tmp_path, sampling=replace(VLLM, vllm_max_model_length=10**6))
