"""`--quick`: a config cut down to a trial of minutes. The models, prompts, lengths and passes keep their size."""

import math
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stepward.config.checks import check_config
from stepward.config.loading import flatten, with_settings
from stepward.config.schema import Config

_UPDATES = 2
_LIMITS = {
    **dict.fromkeys(("data.validation_limit", "data.test_limit", "data.more_tests_limit"), 16),
    **dict.fromkeys(("prm.validation_limit", "orm.validation_limit", "label.reference_limit"), 16),
    **dict.fromkeys(("prm.max_steps", "orm.max_steps", "evaluate.probe_limit"), 10),
    "generate.num_problems": 32,
    "generate.num_samples": 4,
    "label.num_rollouts": 1,
    "select.num_problems": 4,
    "select.num_samples": 4,
    "ppo.warmup_steps": 0,
    "ppo.critic_warmup_steps": 0,
    "ppo.probe_limit": 4,
    "ppo.max_num_gen_batches": 1,
}
# A generator that starts from random weights writes nothing that could be labelled without all of its SFT.
_LIMITS_IF_PRETRAINED = {"data.train_limit": 200, "warmup.max_steps": 50, "warmup.num_samples": 1}
_RESET = {"evaluate.files": [], "ppo.stop_on_verdict": False, "select.critic_rounds": None, "select.beam.width": None}


def quick_folder(name: str) -> Path:
    """Apart from the real run's, so that the same command without the flag finds nothing in its way."""
    return Path("runs") / f"{name.removesuffix('-quick')}-quick"


def cut_down(config: Config, keep: Collection[str] = (), processes: int = 1) -> Config:
    """No limit is raised, and the settings that `keep` names stay as they are."""

    def changed(config: Config, settings: dict[str, Any]) -> Config:
        return with_settings(config, {key: value for key, value in settings.items() if key not in keep})

    now, ppo = flatten(asdict(config)), config.ppo
    limits = _LIMITS | (_LIMITS_IF_PRETRAINED if config.model.model_name_or_path else {})
    lowered = {key: limit for key, limit in limits.items() if now[key] is None or now[key] > limit}
    batch = ppo.per_device_train_batch_size
    minibatches = 1 if ppo.rollouts == "tree" else ppo.num_mini_batches  # each would need a tree of its own
    smallest_update = {
        "ppo.episodes_per_update": None,
        "ppo.num_mini_batches": minibatches,
        "ppo.gradient_accumulation_steps": math.lcm(batch, ppo.num_generations, minibatches) // batch,
    }
    config = changed(config, lowered | _RESET | smallest_update)
    episodes = _UPDATES * processes * config.ppo.local_batch_size(processes)
    config = changed(config, {"ppo.total_episodes": min(ppo.total_episodes, episodes)})
    check_config(config)
    return config
