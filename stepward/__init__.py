"""Stepward's whole public interface. Most names are imported when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING

from stepward.config import Config, PPOConfig, RewardConfig
from stepward.config.loading import load_config
from stepward.errors import InputError
from stepward.records import LabelledSolution, Problem, Solution
from stepward.runtime.packages import import_package

__all__ = [
    "ORM",
    "PRM",
    "Answerer",
    "Candidate",
    "Config",
    "InputError",
    "LabelledSolution",
    "OutcomeScorer",
    "PPOConfig",
    "PPOTrainer",
    "Problem",
    "Reward",
    "RewardConfig",
    "ScoredSolution",
    "Solution",
    "StepScorer",
    "aggregate",
    "extract_answer",
    "load_config",
    "load_verifier",
    "pick",
    "read_labels",
    "read_problems",
    "same_answer",
    "trl_reward",
    "verl_reward",
]

_LAZY = {
    "rewards": ("ORM", "PRM", "OutcomeScorer", "StepScorer", "aggregate", "trl_reward", "verl_reward"),
    "rl": ("PPOTrainer", "Reward"),
    "selection": ("Answerer", "Candidate", "ScoredSolution", "pick"),
    "stepward.data.readers": ("read_labels", "read_problems"),
    "stepward.verifiers": ("load_verifier",),
    "stepward.verifiers.maths": ("extract_answer", "same_answer"),
}

if TYPE_CHECKING:
    from rewards import ORM, PRM, OutcomeScorer, StepScorer, aggregate, trl_reward, verl_reward
    from rl import PPOTrainer, Reward
    from selection import Answerer, Candidate, ScoredSolution, pick
    from stepward.data.readers import read_labels, read_problems
    from stepward.verifiers import load_verifier
    from stepward.verifiers.maths import extract_answer, same_answer
else:  # a type checker that saw this would accept any name

    def __getattr__(name: str) -> object:
        for package, names in _LAZY.items():
            if name in names:
                return getattr(import_module(package) if "." in package else import_package(package), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
