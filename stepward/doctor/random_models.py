"""Model folders with the shapes and tokenizers of a config's models, and random weights. No weights are fetched."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerBase

from rewards.loading import open_trained
from stepward.config import Config
from stepward.doctor.dummy_solutions import WORDS
from stepward.models.loading import load_architecture, load_tokenizer
from stepward.models.scratch import scratch_model, scratch_tokenizer
from stepward.runtime.devices import compute_dtype, distributed_state

_SPREAD = 1e-3  # of the random weights: so small that the layers leave the embedding's first dimension as it is


@dataclass(frozen=True)
class NamedModel:
    key: str  # the setting that names it
    name: str | None  # None for a generator that starts from scratch
    revision: str | None = None

    @property
    def is_scorer(self) -> bool:
        return self.key.endswith(".trained")


def named_models(config: Config, stage: str) -> list[NamedModel]:
    """The models that a stage loads and that no stage trains. The generator stands for its SFT model too."""
    kinds = {"evaluate": config.evaluate.models, "ppo": config.reward.reward_models()}.get(stage, ())
    kinds = config.select.reward_models() if stage.startswith("select") else kinds
    others = [NamedModel(f"{kind}.trained", getattr(config, kind).trained) for kind in config.networks(kinds)]
    sections = [stage.removeprefix("train-")] if stage.startswith("train-") else []
    if {"label": "teacher" in config.label.labellers(), "ppo": config.reward.teacher_weight}.get(stage):
        sections.append("teacher")
    if stage == "select":
        others.append(NamedModel("select.generator", config.select.generator))

    def of(section: str) -> NamedModel:
        settings = getattr(config, section)
        return NamedModel(f"{section}.model_name_or_path", settings.model_name_or_path, settings.model_revision)

    return [of("model"), *(model for model in [*others, *map(of, sections)] if model.name)]


def write_random_model(model: NamedModel, config: Config, folder: Path) -> None:
    """In the dtype of the real weights, so that loading it costs what loading those does."""
    if model.is_scorer:
        checkpoint = open_trained(config, model.key.partition(".")[0])
        network, tokenizer = checkpoint.random_network(compute_dtype(config.precision)), checkpoint.tokenizer
    else:
        network, tokenizer = _causal_model(model, config)
        _favour_dummy_words(network, tokenizer, config.format.step_separator)
    network.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def random_model_settings(model: NamedModel, config: Config, folder: Path) -> dict[str, Any]:
    """The settings that make a config load the folder in the model's place."""
    settings: dict[str, Any] = {model.key: str(folder)}
    if model.revision:
        settings[model.key.replace("model_name_or_path", "model_revision")] = None
    if model.key == "prm.trained":  # a published PRM may be known by its name alone
        settings["prm.convention"] = open_trained(config, "prm").scoring.convention
    return settings


def _causal_model(model: NamedModel, config: Config) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    if model.name is None:
        tokenizer = scratch_tokenizer()
        architecture = scratch_model(config.model.scratch, tokenizer).config
    else:
        name = str(Path(model.name).expanduser()) if model.name.startswith("~") else model.name
        tokenizer = load_tokenizer(name, model.revision, model.key)
        architecture = load_architecture(name, model.revision)
    architecture.initializer_range = architecture.get_text_config().initializer_range = _SPREAD
    with distributed_state().device:  # a CPU is slow to draw billions of weights
        return AutoModelForCausalLM.from_config(architecture, dtype=architecture.dtype or torch.float32), tokenizer


@torch.no_grad()
def _favour_dummy_words(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, separator: str) -> None:
    """Make the model write words and step separators, and so no stop token, in whatever back end samples from it.

    All tokens get a large first dimension, and the output layer reads it most strongly for the dummy words.
    """
    tokens = tokenizer.encode(" ".join(WORDS) + separator, add_special_tokens=False)
    embedding, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
    embedding[:, 0] = head[:, 0] = 2
    head[tokens, 0] = 6
