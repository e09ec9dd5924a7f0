import copy
import json
import math
from dataclasses import replace
from itertools import chain

import pytest
import torch
from peft import LoraConfig
from torch.testing import assert_close
from transformers import AutoModelForTokenClassification, GenerationConfig

from rewards import PRM
from rl import PPOConfig, PPOTrainer, Reward, RewardConfig
from rl.learning import activations, actor_critic
from rl.learning.actor_critic import ActorCritic, Episode, response_logprobs
from rl.learning.advantages import compute_advantages
from rl.learning.experience import episodes_of, predict
from rl.masked import no_reduce
from rl.monitoring.monitor import TrainingMonitor
from rl.rollouts.batch import Batch
from rl.rollouts.schedule import BatchSchedule
from stepward.errors import InputError
from stepward.generation.generator import Sample
from stepward.models.engine.sampling import Completion, Request
from stepward.models.scratch import scratch_tokenizer
from stepward.records import Problem
from tests.parts import ByText, Constant, bpe_tokenizer, random_model, solution

PROBLEMS = [Problem(str(n), f"What is {n}{'?' * n}", "1") for n in range(6)]
TOKENIZER = bpe_tokenizer()
A, B, SEP, C = (TOKENIZER.encode(char)[0] for char in "ab\nc")
EOS = TOKENIZER.eos_token_id
CONFIG = PPOConfig(
    total_episodes=16,
    per_device_train_batch_size=4,
    gradient_accumulation_steps=2,
    num_generations=2,
    response_length=10,
    temperature=0.8,
    learning_rate=1e-3,
)
RAW = RewardConfig(orm_weight=0, shaping="raw", no_answer_penalty=0)
LORA = LoraConfig(r=4, target_modules="all-linear", task_type="CAUSAL_LM")


class Digits:
    """A PRM that likes steps with many digits."""

    def score(self, questions, solutions):
        return [[sum(map(str.isdigit, step)) / len(step) for step in steps] for steps in solutions]


def trainer_for(
    folder, model=None, reward=None, tokenizer=TOKENIZER, lora=False, precision="float32", teacher=None, **settings
):
    return PPOTrainer(
        model or random_model(vocab_size=400, eos_token_id=list(range(2, 40))),
        tokenizer,
        reward or Reward(RAW, Digits()),
        PROBLEMS,
        config=replace(CONFIG, **settings),
        output_dir=folder,
        peft_config=copy.deepcopy(LORA) if lora else None,
        precision=precision,
        teacher_model=teacher,
    )


def curves(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def scripted(trainer, responses, prompt=(5, EOS, 6)):
    """Samples with the given tokens, and with the log-probs that the policy gives them."""
    samples = []
    for tokens in responses:
        with torch.no_grad():
            logprobs, _ = trainer.model([Episode(prompt, tuple(tokens))])
        finished = tokens[-1] in trainer.generator.sampler.stop_ids
        completion = Completion(tuple(tokens), tuple(logprobs.tolist()), finished)
        samples.append(Sample(solution(trainer.generator.decode(tokens), truncated=not finished), prompt, completion))
    return samples


def parts_of(trainer, samples):
    return trainer.score(Batch(samples, samples), 0).parts


def experience_of(trainer, samples):
    return compute_advantages(trainer.score(Batch(samples, samples), 0), trainer.config, no_reduce)


def gradients(trainer, samples):
    loss, _ = trainer.learn(trainer.model, experience_of(trainer, samples), trainer.config.kl_coef)
    return loss, {name: p.grad for name, p in trainer.model.named_parameters() if p.requires_grad}


def test_scores_land_on_separator_and_stop_token_and_never_on_padding(tmp_path):
    reward = Reward(RAW, ByText({"ab": 0.25, "c": 0.5}, default=0))
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), reward, kl_coef=0, lam=1)
    samples = scripted(trainer, [[A, B, SEP, C, EOS], [A] * 5 + [EOS]])
    assert parts_of(trainer, samples)["prm"][0].tolist() == [0, 0, 0.25, 0, 0.5, 0]
    assert experience_of(trainer, samples).returns[0].tolist() == [0.75, 0.75, 0.75, 0.5, 0.5, 0]


def test_the_orm_score_lands_on_the_last_token(tmp_path):
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), Reward(RewardConfig(prm_weight=0), orm=Constant(0.5)))
    answer = TOKENIZER.encode("Answer: 1")
    placed = parts_of(trainer, scripted(trainer, [[*answer, EOS], [A, SEP, *answer, SEP, EOS]]))["orm"]
    assert placed.nonzero().tolist() == [[0, len(answer)], [1, len(answer) + 3]]
    assert placed.sum(1).tolist() == [0.5, 0.5]


def test_a_step_is_compared_with_those_that_follow_the_same_steps_and_earns_nothing_from_later_ones(tmp_path):
    reward = Reward(RAW, ByText({"a": 1, "b": 0.5, "c": 0.25}))
    settings = {"advantages": "step", "num_generations": 4, "kl_coef": 0, "missing_eos_penalty": 3}
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), reward, **settings)
    responses = [[A, SEP, B, EOS], [A, SEP, C, SEP, A, EOS], [B, SEP, C, SEP, EOS], [C]]
    experience = experience_of(trainer, scripted(trainer, responses))
    by_step = [*[5 / 12] * 2, *[0.25] * 2, *[5 / 12] * 2, *[-0.25] * 2, 1, 1, *[-0.25] * 2, *[0.25] * 3, -7 / 12]
    expected = torch.tensor(by_step) + torch.tensor([*[1] * 15, -3])  # the last response is cut
    assert_close(experience.advantages[experience.is_response], (expected - expected.mean()) / expected.std())


def test_without_step_rewards_step_credit_is_leave_one_out(tmp_path):
    reward, found = Reward(RewardConfig(prm_weight=0, length_penalty=0.1), orm=Constant(0.5)), []
    for advantages in ("step", "group"):
        trainer = trainer_for(tmp_path, random_model(vocab_size=400), reward, advantages=advantages)
        found.append(experience_of(trainer, scripted(trainer, [[A, SEP, B, EOS], [A, B], [EOS], [C, EOS]])))
    assert found[0].advantages.any()
    assert_close(found[0].advantages, found[1].advantages)
    assert_close(found[0].returns, found[1].returns)


def test_only_a_response_without_any_stop_token_is_penalised(tmp_path):
    trainer = trainer_for(tmp_path, random_model(vocab_size=400, eos_token_id=[7, 9]), missing_eos_penalty=2)
    samples = scripted(trainer, [[A, 7], [A, B, 9], [A, B, C]])
    assert parts_of(trainer, samples)["missing_eos"].tolist() == [[0, 0, 0], [0, 0, 0], [0, 0, -2]]


def test_a_prm_with_another_vocabulary_scores_the_text(tmp_path):
    characters = scratch_tokenizer()
    prm = PRM(random_model("qwen2", len(characters), AutoModelForTokenClassification, num_labels=2), characters)
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), Reward(RAW, prm))
    steps = [TOKENIZER.encode(text) for text in ("Add 12.\n", "So 12+5=17\n", "Answer: 17")]
    placed = parts_of(trainer, scripted(trainer, [[*steps[0], *steps[1], *steps[2], EOS]]))["prm"][0]
    ends = [len(steps[0]) - 1, len(steps[0]) + len(steps[1]) - 1, len(placed) - 1]
    assert placed.nonzero().flatten().tolist() == ends
    assert placed[ends].tolist() == pytest.approx(prm.score(["q"], [["Add 12.", "So 12+5=17", "Answer: 17"]])[0])


def test_a_pad_token_that_is_the_stop_token_changes_nothing(tmp_path):
    results = []
    for pad in ("<pad>", "</s>"):
        tokenizer = bpe_tokenizer()
        tokenizer.pad_token = pad
        model = random_model(vocab_size=400)
        model.config.pad_token_id = tokenizer.pad_token_id
        trainer = trainer_for(tmp_path, model, tokenizer=tokenizer)
        samples = scripted(trainer, [[A, B, EOS], [C, SEP, A, B, EOS]])
        assert experience_of(trainer, samples).is_response[0].tolist() == [True, True, True, False, False]
        results.append(gradients(trainer, samples))
    assert_close(*results)
    assert scripted(trainer, [[A]], (5, EOS, 6))[0].completion != scripted(trainer, [[A]], (5, 6))[0].completion


@pytest.mark.parametrize("architecture", ["gpt2", "granite", "gemma2", "bloom"])
@torch.no_grad()
def test_a_longer_neighbour_does_not_shift_logprobs_or_values(architecture):
    network = random_model(architecture)
    logits = network(torch.tensor([[3, 4, 5, 6]])).logits[0, 1:3] / 0.7
    model = ActorCritic(network, 0.7, torch.float32, CONFIG)
    model.critic.head.weight.normal_()
    short, long = Episode((3, 4), (5, 6)), Episode(tuple(range(10, 18)), (5, 6))
    alone, behind = model([short]), model([long, short])
    assert_close(alone, tuple(output[2:] for output in behind), atol=1e-5, rtol=0)
    assert_close(alone[0], logits.log_softmax(-1)[[0, 1], [5, 6]], atol=1e-5, rtol=0)


def test_every_pass_uses_the_temperature(tmp_path):
    model = random_model(vocab_size=2, pad_token_id=None, eos_token_id=None)
    model.lm_head = torch.nn.Linear(32, 2)
    model.lm_head.weight.data.zero_()
    model.lm_head.bias.data = torch.tensor([0, math.log(2)])
    with pytest.MonkeyPatch.context() as patch:  # the trial needs more than two tokens
        patch.setattr(actor_critic, "has_plain_head", lambda _: True)
        trainer = trainer_for(tmp_path, model, temperature=0.5)
    (drawn,) = trainer.generator.sampler.sample([Request((0,), 1, seed=0)], trainer.sampler.decoding)
    episodes = [Episode((0,), drawn.tokens)]
    old, new = drawn.logprobs[0], trainer.model(episodes)[0].item()
    reference = response_logprobs(trainer.reference, episodes, trainer.model.temperature, torch.float32).item()
    assert drawn.tokens == (1,)
    assert [old, new, reference] == pytest.approx([-0.2231] * 3, abs=1e-4)


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma2"])
@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("separate_critic", [False, True])
def test_before_the_first_step_the_ratio_is_1_and_the_kl_0(tmp_path, architecture, lora, separate_critic):
    dropouts = ["resid_pdrop", "embd_pdrop", "attn_pdrop"] if architecture == "gpt2" else ["attention_dropout"]
    model = random_model(architecture, 400, **dict.fromkeys(dropouts, 0.4)).train()
    model.generation_config = GenerationConfig(do_sample=True, top_k=2, repetition_penalty=1.5)
    trainer = trainer_for(tmp_path, model, lora=lora, separate_critic=separate_critic)
    trainer.model.critic.head.weight.data.normal_(std=0.1)
    samples = trainer.roll_out(0).samples
    old = predict(samples, trainer.model, trainer.reference, trainer.config)
    logprobs, values = trainer.model.train()(episodes_of(samples))
    assert (logprobs - old.logprobs[old.is_response]).abs().max() < 1e-5
    assert (values - old.values[old.is_response]).abs().max() < 1e-5
    assert old.kl.abs().max() < 1e-5


@pytest.mark.parametrize("lora", [False, True])
def test_in_bfloat16_the_ratio_is_still_1_and_the_samplers_gap_is_logged(tmp_path, lora):
    model = random_model(vocab_size=400).to(torch.bfloat16 if lora else torch.float32)
    settings = {"num_ppo_epochs": 1, "num_mini_batches": 1} | (
        {"recompute_logprobs": False, "kl_coef": 0.1} if lora else {}
    )
    trainer_for(tmp_path, model, lora=lora, precision="bfloat16", **settings).train()
    for row in curves(tmp_path):
        assert (row["policy/ratio"], row["policy/clip_fraction"]) == (pytest.approx(1, abs=1e-5), 0)
        assert 0 < row["policy/sampler_gap"] < 0.2


def test_in_bfloat16_the_samplers_own_logprobs_move_the_ratio_far_less_than_it_is_clipped(tmp_path):
    settings = {"num_ppo_epochs": 1, "num_mini_batches": 1, "recompute_logprobs": False, "kl_coef": 0}
    trainer_for(tmp_path, random_model(vocab_size=400), precision="bfloat16", **settings).train()
    for row in curves(tmp_path):
        assert (row["policy/sampler_gap"], row["policy/clip_fraction"]) == (0, 0)
        assert 1e-7 < abs(row["policy/ratio"] - 1) < 0.02


@pytest.mark.parametrize(
    "settings",
    [
        {"per_device_train_batch_size": 1, "gradient_accumulation_steps": 8},
        {"max_tokens_per_pass": 1},
        {"chunk": 800},
        {"gradient_checkpointing": True},
    ],
)
def test_the_way_a_minibatch_is_cut_changes_no_gradient(tmp_path, settings, monkeypatch):
    responses = [[EOS], [A, B, EOS], [C, SEP, A, SEP, B, B, EOS]]
    reward = Reward(RAW, ByText({"a": 0.9, "ab": 0.1}))
    whole = trainer_for(tmp_path, random_model(vocab_size=400), reward)
    expected = gradients(whole, scripted(whole, responses))
    monkeypatch.setattr(actor_critic, "_LOGITS_PER_CHUNK", settings.pop("chunk", 1 << 24))
    cut = trainer_for(tmp_path, random_model(vocab_size=400), reward, **settings)
    assert_close(gradients(cut, scripted(cut, responses)), expected, atol=1e-5, rtol=1e-4)
    assert expected[1]["policy.lm_head.weight"].abs().max() > 1e-3


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize(
    ("advantages", "separate_critic"),
    [("gae", False), ("gae", True), ("group", False), ("grpo", False), ("step", False)],
)
def test_ppo_learns_what_is_rewarded_and_the_reference_stays(tmp_path, lora, advantages, separate_critic):
    model = random_model(vocab_size=len(scratch_tokenizer()), initializer_range=0.1)
    episodes = [Episode((3, 4), (5, 6, 7))]
    start = response_logprobs(model, episodes, 1, torch.float32)
    settings = {"total_episodes": 400, "gradient_accumulation_steps": 1, "per_device_train_batch_size": 16}
    trainer = trainer_for(
        tmp_path,
        model,
        tokenizer=scratch_tokenizer(),
        lora=lora,
        separate_critic=separate_critic,
        advantages=advantages,
        learning_rate=0.01,
        kl_coef=0.001,
        missing_eos_penalty=None,
        gradient_checkpointing=separate_critic,
        **settings,
    )
    trainer.train()
    rows = curves(tmp_path)
    assert [row["update"] for row in rows] == list(range(1, 26))
    assert rows[-1]["reward/prm"] > rows[0]["reward/prm"] + 0.2
    assert rows[-1]["policy/kl"] > 1
    if lora:
        with trainer.model.policy.disable_adapter():
            assert_close(response_logprobs(trainer.model.policy, episodes, 1, torch.float32), start)
    else:
        assert_close(response_logprobs(trainer.reference, episodes, 1, torch.float32), start)


@pytest.mark.parametrize("separate_critic", [False, True])
def test_the_critics_warm_up_moves_the_critic_alone_at_its_own_rate(tmp_path, separate_critic):
    settings = {"total_episodes": 8, "num_ppo_epochs": 1, "num_mini_batches": 1, "weight_decay": 0.1}
    trainer = trainer_for(
        tmp_path, critic_warmup_steps=1, critic_learning_rate=0.05, separate_critic=separate_critic, **settings
    )
    trainer.train()
    assert_close(trainer.model.policy.state_dict(), trainer.reference.state_dict(), atol=0, rtol=0)
    assert trainer.model.critic.head.bias.abs().item() == pytest.approx(0.05, rel=1e-3)  # Adam's first step


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma2"])
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("lora", [False, True])
def test_recomputing_the_cheap_activations_changes_no_gradient(tmp_path, architecture, precision, lora, monkeypatch):
    def run():
        reward = Reward(RAW, ByText({"a": 0.9, "ab": 0.1}))
        model = random_model(architecture, 400)
        trainer = trainer_for(tmp_path, model, reward, lora=lora, precision=precision, separate_critic=True)
        result = gradients(trainer, scripted(trainer, [[A, B, EOS], [C, SEP, A, SEP, B, B, EOS]]))
        return model.is_activation_checkpointing, result

    was_on, expected = run()
    monkeypatch.setattr(activations, "_WIDE", 32)
    is_on, found = run()
    assert (was_on, is_on) == (False, True)
    assert_close(found, expected)


def test_each_token_pays_the_length_penalty(tmp_path):
    reward = Reward(replace(RAW, length_penalty=0.25), ByText(default=0))
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), reward, kl_coef=0, lam=1)
    returns = experience_of(trainer, scripted(trainer, [[A, B, EOS], [EOS]])).returns
    assert returns.tolist() == [[-0.75, -0.5, -0.25], [-0.25, 0, 0]]


def test_a_steered_kl_weight_and_a_schedule_are_applied_and_resume_where_they_were(tmp_path):
    def train(**options):
        reward = Reward(replace(RAW, prm_schedule=[1, 0]), ByText())
        settings = {"total_episodes": 32, "save_steps": 2, "kl_target": 100, "kl_horizon": 8}
        trainer_for(tmp_path, reward=reward, **settings).train(**options)
        return curves(tmp_path)

    rows = train()
    assert [row["policy/kl_coef"] for row in rows] == pytest.approx([0.05, 0.04, 0.032, 0.0256])
    assert rows[-1]["reward/kl"] == pytest.approx(-0.0256 * rows[-1]["policy/kl"], abs=1e-6)
    assert rows[0]["reward/prm"] > rows[-1]["reward/prm"] == 0
    assert train(resume_from_checkpoint=str(tmp_path / "checkpoint-8")) == rows


@pytest.mark.parametrize(("stop_on", "updates"), [([], 5), (["steps_repeat"], 5), (["kl_runaway"], 2), (["any"], 2)])
def test_an_alarm_is_raised_once_and_may_end_the_run_on_a_checkpoint(tmp_path, stop_on, updates):
    settings = {"total_episodes": 40, "alarm_window": 8, "kl_limit": 1e-9, "kl_estimator": "k3"}
    trainer = trainer_for(tmp_path, stop_on=stop_on, **settings)
    trainer.train()
    assert [alarm.update for alarm in trainer.alarms if alarm.name == "kl_runaway"] == [2]
    assert len(curves(tmp_path)) == updates
    resumed = trainer_for(tmp_path, stop_on=stop_on, **settings)
    resumed.train(resume_from_checkpoint=True)
    assert (len(resumed.updates), resumed.alarms) == (updates, trainer.alarms)
    assert_close(resumed.model.state_dict(), trainer.model.state_dict(), atol=0, rtol=0)


def test_one_response_is_kept_token_by_token(tmp_path):
    trainer = trainer_for(tmp_path, random_model(vocab_size=400), Reward(RAW, ByText({"é": 0.25})), kl_coef=0)
    samples = scripted(trainer, [[EOS], [*TOKENIZER.encode("é"), SEP, A, EOS]])
    trainer.roll_out = lambda _: Batch(samples * 4, samples)
    trainer.train()
    credit = json.loads((tmp_path / "credit.json").read_text())
    assert (credit["tokens"], credit["rewards"]) == (["", "é", "\n", "a", ""], [0, 0, 0.25, 0, 0.5])


def test_without_a_kl_term_there_is_no_reference(tmp_path):
    trainer = trainer_for(tmp_path, kl_coef=0)
    trainer.train()
    assert trainer.reference is None
    assert {row["reward/kl"] for row in curves(tmp_path)} == {0}


def test_the_best_checkpoint_by_validation_is_kept_and_restored(tmp_path, monkeypatch):
    trainer = trainer_for(tmp_path, total_episodes=40, save_steps=1, save_total_limit=1)
    accuracies, weights = iter([0.5, 0.1, 0.6, 0.3, 0.2, 0.0]), []

    def validate(_):
        weights.append(copy.deepcopy(trainer.model.state_dict()))
        return {"validation/accuracy": next(accuracies)}

    monkeypatch.setattr(TrainingMonitor, "validate", validate)
    trainer.train()
    assert sorted(path.name for path in tmp_path.glob("checkpoint-*")) == ["checkpoint-20", "checkpoint-8"]
    assert trainer.load_best() == 2
    assert_close(trainer.model.state_dict(), weights[2], atol=0, rtol=0)


@pytest.mark.parametrize(
    ("answers", "start", "proofs", "metric", "best"),
    [
        ("TFTFTF", 0.1, (0.3, 0.3, 0.2), "valid_proofs", 2),  # of the first two, the more accurate
        ("TFTFTF", 0.4, (0.3, 0.3, 0.2), "valid_proofs", 0),
        ("TFTFTF", 0.0, (0.0, 0.0, 0.0), "valid_proofs", 3),
        ("123455", 0.1, (0.3, 0.3, 0.2), "accuracy", 3),  # one pair in fifteen shares its answer
        ("TFTFTF", None, (0.3, 0.3, 0.2), "accuracy", 3),  # no exact labeller
    ],
)
def test_valid_proofs_choose_where_answers_can_be_guessed(tmp_path, monkeypatch, answers, start, proofs, metric, best):
    problems = [replace(problem, answer=answer) for problem, answer in zip(PROBLEMS, answers, strict=True)]
    config = replace(CONFIG, total_episodes=24, save_steps=1, save_total_limit=1)
    parts = random_model(vocab_size=400), TOKENIZER, Reward(RAW, Digits()), PROBLEMS, problems
    trainer = PPOTrainer(*parts, config=config, output_dir=tmp_path)
    rows = (
        {"validation/accuracy": accuracy} | ({} if valid is None else {"validation/valid_proofs": valid})
        for accuracy, valid in zip((0.55, 0.45, 0.5, 0.6), (start, *proofs), strict=True)
    )
    monkeypatch.setattr(TrainingMonitor, "validate", lambda _: next(rows))
    trainer.train()
    assert (trainer.best_metric, trainer.load_best()) == (f"validation/{metric}", best)


def test_a_checkpoint_that_was_chosen_by_accuracy_goes_on_choosing_so(tmp_path, monkeypatch):
    def build(episodes):
        config = replace(CONFIG, total_episodes=episodes, save_steps=1)
        parts = random_model(vocab_size=400), TOKENIZER, Reward(RAW, Digits()), PROBLEMS
        return PPOTrainer(*parts, [replace(p, answer="True") for p in PROBLEMS], config=config, output_dir=tmp_path)

    figures = (0.5, 0.0), (0.6, 0.05), (0.55, 0.1)
    rows = ({"validation/accuracy": accuracy, "validation/valid_proofs": proofs} for accuracy, proofs in figures)
    monkeypatch.setattr(TrainingMonitor, "validate", lambda _: next(rows))
    build(8).train()
    (state,) = tmp_path.glob("checkpoint-*/trainer_state.json")
    state.write_text(json.dumps(json.loads(state.read_text()) | {"best_metric": 0.6}))  # as format version 1 has it
    resumed = build(16)
    resumed.train(resume_from_checkpoint=True)
    assert (resumed.best_metric, len(resumed.updates), resumed.load_best()) == ("validation/accuracy", 2, 1)


def test_a_loss_that_is_not_finite_stops_the_run_before_the_weights_change(tmp_path):
    trainer = trainer_for(tmp_path, reward=Reward(RewardConfig(orm_weight=0), ByText(default=math.nan)))
    with pytest.raises(FloatingPointError, match="not finite"):
        trainer.train()
    assert_close(trainer.model.policy.state_dict(), trainer.reference.state_dict(), atol=0, rtol=0)


def test_a_checkpoint_of_another_batch_size_is_refused(tmp_path):
    trainer_for(tmp_path).train()
    with pytest.raises(InputError, match="made with 8 episodes an update, and this launch has 16"):
        trainer_for(tmp_path, gradient_accumulation_steps=4).train(resume_from_checkpoint=True)


def test_the_plan_takes_every_problem_once_a_round_and_every_row_once_an_epoch():
    plan = BatchSchedule(CONFIG, PROBLEMS, world_size=2, seed=0)
    taken = [p.id for update in range(3) for rank in range(2) for p in plan.problems(update, rank)]
    assert [sorted(taken[at : at + 6]) for at in range(0, 24, 6)] == [list("012345")] * 4
    assert taken[:6] != taken[6:12]
    assert sorted(chain(*list(plan.minibatches(0))[2:])) == list(range(8))
    assert (plan.batch_size, plan.updates, plan.steps_per_update) == (16, 1, 4)


def test_the_first_row_holds_the_starting_policy_on_a_whole_window(tmp_path):
    rows = {}
    for rate in (1e-9, 0.1):
        trainer_for(tmp_path, total_episodes=24, alarm_window=24, learning_rate=rate).train()
        rows[rate] = curves(tmp_path)
    first = [{name: value for name, value in own[0].items() if name.startswith("start/")} for own in rows.values()]
    assert first[0] == first[1]
    assert first[0]["start/policy/entropy"] == pytest.approx(rows[1e-9][-1]["policy/entropy"], rel=0.2)
    assert rows[0.1][-1]["policy/entropy"] < first[1]["start/policy/entropy"] / 2


def test_a_batch_for_the_whole_job_is_the_same_on_any_number_of_processes():
    def first_updates(processes):
        schedule = BatchSchedule(replace(CONFIG, episodes_per_update=8, total_episodes=32), PROBLEMS, processes, seed=0)
        taken = [p.id for update in range(3) for rank in range(processes) for p in schedule.problems(update, rank)]
        return taken, schedule.updates, processes * len(next(schedule.minibatches(0)))

    assert first_updates(1) == first_updates(2) == first_updates(4)
    assert first_updates(1)[1:] == (4, 4)
    with pytest.raises(InputError, match="Make it a multiple of 6"):
        first_updates(3)


@pytest.mark.parametrize(("ratio", "weight"), [(0.5, 0.5), (2, 2), (10, 3)])
def test_another_engines_samples_are_weighted_and_its_log_probs_not_trusted(tmp_path, ratio, weight):
    ours, theirs = (trainer_for(tmp_path, reward=Reward(RAW, ByText()), advantages="group") for _ in range(2))
    theirs.generator.has_own_weights = True
    samples = scripted(ours, [[A, SEP, B, EOS], [C, EOS]])
    lowered = [tuple(logprob - math.log(ratio) for logprob in sample.completion.logprobs) for sample in samples]
    shifted = [
        replace(s, completion=replace(s.completion, logprobs=own)) for s, own in zip(samples, lowered, strict=True)
    ]
    (_, plain), (_, weighted) = gradients(ours, samples), gradients(theirs, shifted)
    assert max(gradient.abs().max() for gradient in plain.values()) > 0.01
    torch.testing.assert_close(weighted, {name: weight * own for name, own in plain.items()}, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("lora", "kl_coef"), [(True, 0.1), (False, 0.1), (False, 0)])
def test_the_start_is_restored_if_no_checkpoint_beats_it_even_after_a_resume(tmp_path, monkeypatch, lora, kl_coef):
    def build():
        config = replace(CONFIG, kl_coef=kl_coef, save_steps=1)
        parts = random_model(vocab_size=400), TOKENIZER, Reward(RAW, Digits()), PROBLEMS, PROBLEMS
        return PPOTrainer(*parts, config=config, output_dir=tmp_path, peft_config=copy.deepcopy(LORA) if lora else None)

    accuracies = iter([0.4, 0.3, 0.02])
    monkeypatch.setattr(TrainingMonitor, "validate", lambda _: {"validation/accuracy": next(accuracies)})
    build().train()
    resumed = build()
    start = copy.deepcopy(resumed.model.policy.state_dict())
    resumed.train(resume_from_checkpoint=True)
    assert any(not weight.equal(start[name]) for name, weight in resumed.model.policy.state_dict().items())
    assert resumed.load_best() == 0
    assert_close(resumed.model.policy.state_dict(), start, atol=0, rtol=0)


@pytest.mark.parametrize("advantages", ["grpo", "group", "step"])
@pytest.mark.parametrize("reward", [0.7, 1234.567])
def test_equal_rewards_move_no_weight(tmp_path, advantages, reward):
    flat = Reward(RewardConfig(prm_weight=0, orm_weight=0, no_answer_penalty=0), outcome_function=lambda _: reward)
    settings = {"num_generations": 8, "kl_coef": 0, "missing_eos_penalty": 0}
    trainer = trainer_for(tmp_path, reward=flat, advantages=advantages, **settings)
    start = copy.deepcopy(trainer.model.policy.state_dict())
    trainer.train()
    assert_close(trainer.model.policy.state_dict(), start, atol=0, rtol=0)


def test_the_seconds_are_kept_apart_from_the_metrics_and_add_up(tmp_path):
    trainer_for(tmp_path).train()
    timings = [json.loads(line) for line in (tmp_path / "timings.jsonl").read_text().splitlines()]
    phases = sum(row[f"time/{phase}"] for row in timings for phase in ("sampling", "scoring", "learning"))
    assert [row["episode"] for row in timings] == [8, 16] and timings[-1]["time/total"] == pytest.approx(phases)
    rows = curves(tmp_path)
    assert "time/total" not in rows[0] and rows[-1]["tokens/total"] == sum(8 * row["response/tokens"] for row in rows)
