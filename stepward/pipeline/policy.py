"""The policy that a run ends with, and the settings and the problems that it was trained on."""

import json
import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from stepward.config import Config
from stepward.config.generator import Example
from stepward.config.loading import load_config, nested, with_settings
from stepward.data.repeats import question_key
from stepward.errors import InputError
from stepward.pipeline.fingerprints import implied_settings, problem_digest
from stepward.pipeline.outputs import find_damage
from stepward.records import Problem
from stepward.run import Run
from stepward.runtime.seeds import derive_seed
from stepward.stages import all_stages

logger = logging.getLogger(__name__)

EXPORTED_SETTINGS, EXPORTED_PROBLEMS = "stepward.yaml", "seen_problems.json"  # in an exported model's folder

_TRAINED_WITH = (
    *("precision", "model.model_revision", "ppo.temperature", "ppo.response_length"),
    *("sampling.temperature", "sampling.top_p", "sampling.top_k", "sampling.response_length"),
)


def is_run(folder: Path) -> bool:
    return (folder / "stages").is_dir() and (folder / "config.yaml").is_file()


def final_policy(folder: Path) -> Path:
    """The run's ppo/final/. Only the manifest tells that it is whole."""
    if not is_run(folder):
        where = " A sweep keeps its runs in cells/." if (folder / "sweep.json").is_file() else ""
        raise InputError(f"{folder} is no run folder. Name one that has config.yaml and stages/.{where}")
    policy = folder / "ppo/final"
    if not ("results" in _entry(folder, "ppo") and policy.is_dir()):
        command = f"stepward run --for ppo --run_dir {folder}"
        raise InputError(f"{folder} has no finished PPO policy. Make it with `{command}`.")
    if (damage := find_damage(folder, all_stages(Config())["ppo"], {})) and damage.startswith(str(policy)):
        raise InputError(f"{damage}. Restore it, or make it again with `stepward ppo --run_dir {folder}`.")
    return policy


def as_trained(config: Config, folder: Path, stage: str, keep: Collection[str] = ()) -> Config:
    """With the prompt and the sampling of the stage's model, but for the keys in `keep`.

    A run's config.yaml is that of its latest command, which may have redone an earlier stage with other settings.
    """
    if not (stored := _entry(folder, stage).get("settings")):
        return config
    prompt = nested(implied_settings() | stored)["format"]
    prompt["examples"] = [Example(**example) for example in prompt["examples"]]
    settings = {f"format.{name}": prompt[name] for name in vars(config.format)}
    settings |= {key: stored[key] for key in _TRAINED_WITH if key in stored}
    return with_settings(config, {k: v for k, v in settings.items() if not any(name.startswith(k) for name in keep)})


def policy_sampling(config: Config) -> dict[str, float]:
    """The keys under `sampling` that PPO may have its own values for, with those values."""
    return {
        "sampling.temperature": config.ppo.temperature or config.sampling.temperature,
        "sampling.response_length": config.ppo_response_length,
    }


def problem_fingerprints(problem: Problem) -> set[str]:
    """Two problems are one if they share any. Another system prompt or other few-shot turns make no new problem."""
    turns = [message.content for message in problem.messages if message.role != "system"]
    answered = [f"{problem.question}\0{problem.answer}"] if problem.answer else []
    return {f"{derive_seed(question_key(text)):014x}" for text in ("".join([*turns, problem.question]), *answered)}


def training_fingerprints(folder: Path, stage: str) -> set[str]:
    """Of the problems that a stage of the run was trained on. Empty if its config no longer gives them."""
    try:
        problems = Run(load_config(folder / "config.yaml"), folder).problems
        if problem_digest(problems, "train") != _entry(folder, stage).get("inputs", {}).get("the train problems"):
            raise InputError("They have changed since.")
    except InputError as error:
        logger.warning("The training problems of %s are unknown, and cannot be counted apart. %s", folder, error)
        return set()
    return {fingerprint for problem in problems.train for fingerprint in problem_fingerprints(problem)}


def lack_of_gain(folder: Path) -> str | None:
    """In words, that the run's final policy is no better than its start, or not clearly."""
    results = _entry(folder, "ppo")["results"]["ppo"]
    if results.get("best_update") == 0:
        return (
            "PPO gained nothing: no checkpoint beat the start on the validation problems, so this model is the start."
        )
    before, after = (results[when]["accuracy"] for when in ("before", "after"))
    if before is None or after is None or results.get("gain", {}).get("low", after - before) > 0:
        return None
    verdict = "PPO's gain is within chance" if after > before else "PPO gained nothing"
    return f"{verdict}: the test accuracy was {before:.1%} at its start, and is {after:.1%} for this model."


def _entry(folder: Path, stage: str) -> dict[str, Any]:
    path = folder / f"stages/{stage}.json"
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore it.") from error
