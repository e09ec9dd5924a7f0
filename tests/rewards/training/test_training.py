import json
import logging
from dataclasses import replace
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from peft import get_peft_model
from scipy.special import expit
from transformers import TrainingArguments

from rewards import ORM
from rewards.calibration import best_threshold, fit_calibration
from rewards.label_splits import split_validation
from rewards.negatives.synthetic import with_step
from rewards.scoring_config import Calibration
from rewards.training.examples import Example, example_groups, targets_of
from rewards.training.loss import LossWeights, summed_loss
from rewards.training.trainer import RewardModelTrainer
from rewards.training.validation import BestCheckpoint, ValidationResult, validate
from stepward.config import ModelSettings
from stepward.data.readers import read_labels
from stepward.models.loading import peft_config
from tests.parts import solution
from tests.rewards.test_models import encode, reward_model


def labelled(text, labels, question="q"):
    return solution(text, question).labelled(labels, labels[-1], "test")


def groups_of(model, solutions):
    return example_groups(model, solutions)[0]


def train_one_step(model, solutions, folder, batch_size, accumulation=1, **weighting):
    arguments = TrainingArguments(
        folder,
        max_steps=1,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=accumulation,
        optim="sgd",
        learning_rate=0.1,
        max_grad_norm=0,
        use_cpu=True,
        save_strategy="no",
        remove_unused_columns=False,
    )
    groups = groups_of(model, solutions)
    trainer = RewardModelTrainer(model, model.model, arguments, groups, LossWeights.of(groups, **weighting))
    return trainer.train().training_loss


@pytest.mark.parametrize("context", [True, False])
def test_the_loss_covers_exactly_the_labelled_steps(tmp_path, context):
    row = {"question": "q", "steps": ["a", "b", "c"], "labels": [True, None, False]}
    (tmp_path / "labels.jsonl").write_text(json.dumps(row))
    prm, solutions = reward_model(context=context), read_labels(str(tmp_path / "labels.jsonl"))
    assert targets_of(groups_of(prm, solutions)) == [1, 0]
    first, _, third = torch.tensor(prm.score(["q"], [row["steps"]])[0])
    expected = -(first.log() + (1 - third).log()) / 2
    assert train_one_step(prm, solutions, tmp_path, 1) == pytest.approx(expected.item(), abs=1e-5)


def test_class_weights_and_synthetic_negatives_enter_the_loss_as_worked_out_by_hand(tmp_path):
    prm, real = reward_model(), labelled("a\nb\nc\nd", [1, 1, 1, 0])
    made = [with_step(real, 1, step, "empty") for step in "xy"]
    p, (_, x), (_, y) = map(np.array, prm.score(["q"] * 3, [real.steps, made[0].steps, made[1].steps]))
    # Each class weighs 2 in all, and the synthetic negatives half of that together.
    expected = -(2 / 3 * np.log(p[:3]).sum() + 2 * np.log(1 - p[3]) + 0.5 * np.log((1 - x) * (1 - y))) / 5
    found = train_one_step(prm, [real, *made], tmp_path, 1, balanced=True, made_weight=0.5)
    assert found == pytest.approx(expected, abs=1e-5)


def test_accumulation_gives_the_update_of_the_whole_batch(tmp_path):
    solutions = [labelled("a", [1]), labelled("b\nc\nd", [0, 0.25, 0])]
    whole, parts = reward_model(), reward_model()
    train_one_step(whole, solutions, tmp_path, batch_size=2)
    train_one_step(parts, solutions, tmp_path, batch_size=1, accumulation=2)
    torch.testing.assert_close(whole.model.state_dict(), parts.model.state_dict())
    assert not torch.equal(whole.model.score.weight, reward_model().model.score.weight)


def test_a_synthetic_negative_is_batched_with_its_source_and_costs_only_its_own_step(tmp_path):
    prm, first, second = reward_model(), labelled("a\nb\nc", [1, 1, 0]), labelled("a\nd\ne", [1, 1, 1])
    made = replace(with_step(second, 2, "x", "empty"), labels=(1, 1, 0))
    groups = groups_of(prm, [made, first, second])
    assert [[(e.is_synthetic, e.targets) for e in group] for group in groups] == [
        [(True, (0,)), (False, (1, 1, 1))],
        [(False, (1, 1, 0))],
    ]
    tokens = []
    prm.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens.append(ids[0].numel()))
    train_one_step(prm, [second, made], tmp_path, batch_size=1)
    assert tokens == [len(encode(prm, "q", second.steps).tokens) + 2]


def test_batching_by_problem_joins_a_problem_s_solutions_and_keeps_the_loss():
    prm, first, second = reward_model(), labelled("a\nb", [1, 1]), labelled("c\nd\ne", [0, 0, 0])
    solutions = [first, labelled("f", [1], "another"), second, with_step(second, 1, "x", "empty")]
    apart, (joined, _) = groups_of(prm, solutions), example_groups(prm, solutions, by_problem=True)
    assert [[example.targets for example in group] for group in joined] == [[(1, 1), (0, 0, 0), (0,)], [(1,)]]
    losses = [summed_loss(prm, groups, LossWeights.of(groups)) / len(groups) for groups in (apart, joined)]
    torch.testing.assert_close(*losses)


def test_hard_labels_are_rounded():
    soft = [labelled("a\nb\nc", [0.75, 0.5, 0.25])]
    assert targets_of(groups_of(reward_model(), soft)) == [0.75, 0.5, 0.25]
    assert targets_of(groups_of(reward_model(hard_labels=True), soft)) == [1, 1, 0]


def test_the_orm_learns_the_checked_answer_and_else_the_labellers_verdict():
    solutions = [
        solution("Answer: 1", gold="1").labelled([0], 0.0, "test"),
        solution("Answer: 1").labelled([1], 0.0, "test"),
        solution("Answer: 1").labelled([1], None, "test"),
    ]
    assert targets_of(groups_of(reward_model(ORM), solutions)) == [1, 0]


def test_too_long_a_solution_is_left_out_whole_and_reported(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rewards"), "propagate", True)
    assert example_groups(reward_model(max_length=9), [labelled("a\nb\nccccccccc\nd", [1, 0, 0, 0])]) == ([], 1)
    assert "Left out 1 of 1" in caplog.text


@pytest.mark.parametrize(("problems", "expected"), [(1, 0), (2, 0), (18, 2), (500, 20)])
def test_validation_takes_whole_problems(problems, expected):
    solutions = [labelled("a", [1], question) for n in range(problems) for question in (f"Q {n}", f"q{n}")]
    training, validation = split_validation(solutions, 0.1, 20, seed=0)
    assert (len(training), len(validation)) == (2 * (problems - expected), 2 * expected)
    assert not {s.question[1:].strip() for s in training} & {s.question[1:].strip() for s in validation}


def drawn(count, seed=0):
    """True log-odds, and labels drawn from them."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(1, 2, count)
    return log_odds, (rng.random(count) < expit(log_odds)).astype(float)


@pytest.mark.parametrize("is_soft", [False, True])
def test_calibration_undoes_overconfidence_and_class_weights(is_soft):
    truth, labels = drawn(20_000)
    found = fit_calibration(3 * truth - 2, expit(truth) if is_soft else labels, bias=-2)
    assert (found.scale, found.shift) == pytest.approx((1 / 3, 2 / 3), abs=0.03)


def test_calibration_never_reverses_the_order_and_stays_finite():
    truth, labels = drawn(2000)
    assert 0 < fit_calibration(-truth, labels).scale < 0.1
    assert 1 < fit_calibration(np.array([-1.0, -2, 1, 2]), np.array([0.0, 0, 1, 1])).scale < 3


def test_the_threshold_serves_the_rare_class_too():
    scores, labels = np.array([0.6, 0.7, 0.75, 0.8, 0.9, 0.9, 0.9]), np.array([0.0, 1, 0, 1, 1, 1, 1])
    assert best_threshold(scores, labels) == pytest.approx(0.775)
    assert best_threshold(np.full(7, 0.9), labels) == 0.5


def test_synthetic_negatives_change_no_figure_of_the_real_labels():
    truth, labels = drawn(500)
    plain, passing, failing = (
        validate(1, truth, labels, labels, np.full(n, z), 0) for n, z in [(0, 0), (900, 9.0), (900, -9.0)]
    )
    assert (passing, failing) == (replace(plain, leak=1), replace(plain, leak=0))


def test_the_loss_chooses_unless_synthetic_negatives_clearly_pass():
    sound = ValidationResult(1, 0.30, 0.9, Calibration(), 0.5, leak=0.05)
    assert replace(sound, loss=0.29, leak=0.15).beats(sound, synthetic_count=400)
    assert not replace(sound, loss=0.31, leak=0).beats(sound, synthetic_count=400)
    assert not (leaky := replace(sound, loss=0.2, leak=0.5)).beats(sound, synthetic_count=400)
    assert sound.beats(leaky, synthetic_count=400)
    assert leaky.beats(sound, synthetic_count=2)


def test_training_ends_on_the_weights_of_the_best_validation():
    prm = reward_model()
    encoded = [encode(prm, "q", [step]) for step in "abcdefghijkl"]
    raw = list(chain(*prm.log_odds(encoded)))
    groups = [
        (Example(e.tokens, e.read_at, *[(float(z > np.median(raw)),)] * 2),) for e, z in zip(encoded, raw, strict=True)
    ]
    best_checkpoint, good = BestCheckpoint(prm, groups, 0.4, torch.float32), prm.model.score.weight.detach().clone()
    for step in range(1, 6):
        prm.model.score.weight.data = good.clone() if step == 4 else -good
        best_checkpoint.on_step_end(None, SimpleNamespace(global_step=step, max_steps=5), None)
    best_checkpoint.on_train_end(None, None, None)
    assert [(c.step, c.roc_auc) for c in best_checkpoint.history] == [(2, 0), (4, 1), (5, 0)]
    assert best_checkpoint.best.step == 4
    assert torch.equal(prm.model.score.weight, good)


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
@pytest.mark.filterwarnings("ignore:fan_in_fan_out")
def test_frozen_blocks_get_no_adapter(architecture):
    settings = ModelSettings(use_peft=True, lora_frozen_blocks=1)
    tuned = get_peft_model(reward_model(architecture=architecture).model, peft_config(settings, "TOKEN_CLS"))
    assert {name.split(".")[4] for name, _ in tuned.named_parameters() if "lora_" in name} == {"1"}
