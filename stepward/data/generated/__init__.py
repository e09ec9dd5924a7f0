"""Problems that Stepward makes itself, and whose every step can be checked."""

from collections.abc import Callable
from dataclasses import replace

from stepward.config import DataConfig
from stepward.data.generated.chains import chain_problems
from stepward.data.generated.logic.problems import logic_problems
from stepward.records import Problem
from stepward.runtime.seeds import derive_seed


def _chains(data: DataConfig, split: str) -> list[Problem]:
    return chain_problems(data.chains, derive_seed(data.seed, split))


def _logic(data: DataConfig, split: str) -> list[Problem]:
    config = data.logic
    if split == "test" and config.max_test_hops is not None:
        config = replace(config, max_hops=config.max_test_hops)
    if split == "validation" and config.validation_hops is not None:
        config = replace(config, min_hops=config.validation_hops, max_hops=config.validation_hops)
    return logic_problems(config, derive_seed(data.seed, split))


# By the name that stands for a source of problems. Each split that names one gets problems of its own.
GENERATED: dict[str, Callable[[DataConfig, str], list[Problem]]] = {"chains": _chains, "logic": _logic}
