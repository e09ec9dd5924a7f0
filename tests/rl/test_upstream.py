"""The private methods of transformers' `Trainer` that our trainers rely on."""

import inspect

import pytest
from transformers import Trainer

from rl import PPOTrainer
from stepward.training.trainer import ResumableTrainer

# Each method that we override, with the method of `Trainer` that must call it.
OVERRIDDEN = {
    "_prepare_for_training": "_inner_training_loop",
    "_load_from_checkpoint": "train",
    "_run_epoch": "_inner_training_loop",
    "_maybe_log_save_evaluate": "_run_epoch",
    "_save_checkpoint": "_maybe_log_save_evaluate",
}
CALLED = {
    "_save_optimizer_and_scheduler": ["output_dir"],
    "_load_optimizer_and_scheduler": ["checkpoint"],
    "_save_rng_state": ["output_dir"],
}
ADVICE = "transformers has changed Trainer.{}. Adapt stepward/training/trainer.py, or cap its version."


def parameters(name):
    assert hasattr(Trainer, name), ADVICE.format(name)
    return list(inspect.signature(getattr(Trainer, name)).parameters)[1:]


def test_no_other_private_method_is_overridden():
    def private_overrides(trainer):
        return {name for name in vars(trainer) if name[0] == "_" != name[1] and hasattr(Trainer, name)}

    assert private_overrides(ResumableTrainer) == set(OVERRIDDEN)
    assert private_overrides(PPOTrainer) == set()


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_trainer_still_calls_what_we_override(name):
    caller = OVERRIDDEN[name]
    assert f"self.{name}(" in inspect.getsource(getattr(Trainer, caller)), ADVICE.format(caller)


@pytest.mark.parametrize("name", OVERRIDDEN)
def test_an_override_takes_the_arguments_that_trainer_passes(name):
    ours, theirs = inspect.signature(getattr(ResumableTrainer, name)), parameters(name)
    try:
        ours.bind("self", *theirs)
        ours.bind("self", **dict.fromkeys(theirs))
    except TypeError:
        pytest.fail(ADVICE.format(name))


@pytest.mark.parametrize("name", CALLED)
def test_trainer_still_has_what_we_call(name):
    assert parameters(name) == CALLED[name], ADVICE.format(name)
