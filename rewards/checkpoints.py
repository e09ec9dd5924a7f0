"""Reading a reward model's folder or Hub repository. Its own code runs only if it is trusted."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, Self, get_args

import torch
from transformers import (
    CONFIG_MAPPING,
    AutoConfig,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from transformers.utils import cached_file

from rewards.conventions import CONVENTIONS
from rewards.scoring_config import FORMAT_VERSION, ScoringConfig
from stepward.config.reward_models import ConventionName
from stepward.errors import InputError, first_line
from stepward.models.loading import context_length
from stepward.models.merging import restore_merged_adapter
from stepward.utils.damage import damaged_model_explained

logger = logging.getLogger(__name__)

SEEN_FILE = "seen_problems.json"
_PUBLISHED = get_args(ConventionName)[1:]
# What stands in the names of the published models, or in their config's `architectures`.
_KNOWN_BY = {
    "qwen": ("qwen2forprocessrewardmodel",),
    "skywork": ("skywork-o1-open-prm",),
    "math_shepherd": ("math-shepherd-mistral-7b-prm",),
    "rlhflow": ("llama3.1-8b-prm-deepseek-data", "llama3.1-8b-prm-mistral-data"),
}


@dataclass(frozen=True)
class Checkpoint:
    """All of a reward model but its weights, which are slow to read."""

    name: str
    kind: str
    scoring: ScoringConfig
    max_length: int | None
    tokenizer: PreTrainedTokenizerBase
    runs_code: bool

    @classmethod
    def open(
        cls,
        source: str | Path,
        kind: str,
        convention: str = "auto",
        separator: str = "\n",
        trust_remote_code: bool = False,
    ) -> Self:
        """A model that Stepward saved has its own scoring config, which overrides `convention` and `separator`."""
        name = os.path.expanduser(source)  # noqa: PTH111  (a Path would turn ./name into a name on the Hub)
        with _explained(name, kind):
            if (isinstance(source, Path) or name.startswith((".", "/"))) and not Path(name).is_dir():
                raise OSError("there is no such folder")
            settings, _ = PreTrainedConfig.get_config_dict(name)
            if "model_type" not in settings:
                raise OSError("it has no config.json of a transformers model")
        saved = settings.get("stepward") or {}
        if kind != (saved.get("kind") if saved else "prm"):  # of others' models, only PRMs are read
            raise InputError(f"{name} is no {kind.upper()} of Stepward's. Use the {kind}/ of a run.")
        scoring = (
            _saved_scoring(name, saved)
            if saved
            else ScoringConfig(_convention(name, settings, convention), separator=separator)
        )
        runs_code = settings["model_type"] not in CONFIG_MAPPING and "auto_map" in settings
        if runs_code and not trust_remote_code:
            raise InputError(
                f"{name} needs its own Python code, since transformers has no {settings['model_type']} models. "
                "Read that code, and if you trust it, set prm.trust_remote_code to true."
            )
        with _explained(name, kind, scoring):
            tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code)
            if not tokenizer.encode("1", add_special_tokens=False):
                raise OSError("it has no tokenizer files")
            CONVENTIONS[scoring.convention](tokenizer, scoring)  # it refuses a tokenizer that lacks what it needs
            architecture = AutoConfig.from_pretrained(name, trust_remote_code=runs_code)
        max_length = min(filter(None, [saved.get("max_length"), context_length(architecture)]), default=None)
        return cls(name, kind, scoring, max_length, tokenizer, runs_code)

    def network(self, dtype: torch.dtype) -> PreTrainedModel:
        """On the CPU. A weight that is missing would be drawn at random, so it is an error."""
        with _explained(self.name, self.kind, self.scoring):
            architecture = AutoConfig.from_pretrained(self.name, trust_remote_code=self.runs_code, num_labels=2)
            network, report = self._network_class(architecture).from_pretrained(
                self.name,
                config=architecture,
                dtype=dtype,
                output_loading_info=True,
                ignore_mismatched_sizes=True,
                weights_only=True,  # some published PRMs have only .bin weights, and this runs no code from them
                use_kernels=False,
            )
            if lacking := sorted({*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])}):
                raise ValueError(f"it has no weights of the right shape for {lacking[0]}")
        return restore_merged_adapter(network, self.name)

    def random_network(self, dtype: torch.dtype) -> PreTrainedModel:
        """The same layers, with no weights read."""
        with _explained(self.name, self.kind, self.scoring):
            architecture = AutoConfig.from_pretrained(self.name, trust_remote_code=self.runs_code, num_labels=2)
            return self._network_class(architecture)._from_config(architecture, dtype=dtype)

    def seen(self) -> frozenset[str]:
        """Fingerprints of the problems that the model has learned from, where they were saved."""
        try:
            path = cached_file(self.name, SEEN_FILE)
        except OSError:
            return frozenset()
        with _explained(self.name, self.kind):
            return frozenset(json.loads(Path(path).read_text(encoding="utf-8")))

    def _network_class(self, architecture: PreTrainedConfig) -> Any:
        convention = CONVENTIONS[self.scoring.convention]
        with torch.device("meta"):
            plain: Any = type(convention.network.from_config(architecture, trust_remote_code=self.runs_code))
            if not convention.heads(1):
                return plain

        class WithHead(plain):
            def __init__(self, config: PreTrainedConfig) -> None:
                super().__init__(config)
                for name, head in convention.heads(config.hidden_size).items():
                    self.add_module(name, head)

        return WithHead


def _saved_scoring(name: str, saved: dict[str, Any]) -> ScoringConfig:
    if saved["format_version"] > FORMAT_VERSION:
        raise InputError(f"{name} was saved by a newer Stepward. Upgrade to read it.")
    return ScoringConfig.from_saved(saved)


def _convention(name: str, settings: dict[str, Any], given: str) -> str:
    if given in _PUBLISHED:
        return given
    signs = " ".join([Path(name).name, *(settings.get("architectures") or ())]).lower()
    for convention, marks in _KNOWN_BY.items():
        if given == "auto" and any(mark in signs for mark in marks):
            logger.info("%s is read by the %s convention.", name, convention)
            return convention
    raise InputError(
        f"{name} is no PRM of Stepward's, and does not say how it reads steps. Use the prm/ of a run, or set "
        f"prm.convention to one of {', '.join(_PUBLISHED)}; with trl, also set prm.separator as it was in training."
    )


@contextmanager
def _explained(name: str, kind: str, scoring: ScoringConfig | None = None) -> Iterator[None]:
    with damaged_model_explained(name):
        try:
            yield
        except UnpicklingError as error:
            raise InputError(
                f"The {kind.upper()} {name} cannot be loaded: its .bin weights are damaged, or hold more than tensors "
                "and could run code. Download them again, or use a copy of the model with .safetensors weights."
            ) from error
        except (OSError, ValueError) as error:
            reason = first_line(error)
            is_published = scoring is not None and scoring.convention in _PUBLISHED
            advice = f" Check that prm.convention is {scoring.convention} for it." if scoring and is_published else ""
            raise InputError(
                f"The {kind.upper()} {name} cannot be loaded: {reason}.{advice} Name a folder or a Hub model with "
                ".safetensors or .bin weights; a gated model needs `hf auth login`."
            ) from error
