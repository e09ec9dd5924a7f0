"""Loading pretrained models, with errors that name the setting to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel, get_peft_model
from transformers import (
    MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForTokenClassification,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from trl import ModelConfig, get_peft_config

from stepward.config import ModelSettings, ScratchConfig
from stepward.errors import InputError, first_line
from stepward.models.adapters import adapter_base, require_same_base, with_adapter
from stepward.models.merging import merge_adapter, restore_merged_adapter
from stepward.models.scratch import scratch_model, scratch_tokenizer
from stepward.models.trainable import restrict_training
from stepward.utils.damage import damaged_model_explained

# No pickle, and no code from the Hub: on a GPU, transformers would otherwise fetch kernels, and fail where it cannot.
PLAIN_LOADING = {"use_safetensors": True, "use_kernels": False}

_MOST_BLOCKS = 1000


def check_model(settings: ModelSettings, section: str, architecture_of: ModelSettings) -> None:
    """Fail now, and without reading weights, if a section's model will not load or take its adapter later.

    `architecture_of` is the section that names the model: a reward model may start from the generator.
    """
    name, revision = str(architecture_of.model_name_or_path), architecture_of.model_revision
    key, is_generator = f"{section}.model_name_or_path", section == "model"
    with _explained(name, key), torch.device("meta"):
        architecture = load_architecture(name, revision)
        if Path(name).is_dir() and not any(Path(name).glob("*.safetensors")):
            raise OSError("the folder has no .safetensors weights")
        if not is_generator and type(architecture) not in MODEL_FOR_TOKEN_CLASSIFICATION_MAPPING:
            raise ValueError(f"transformers has no token classifier for {architecture.model_type} models")
        model = (AutoModelForCausalLM if is_generator else AutoModelForTokenClassification).from_config(architecture)
    load_tokenizer(name, revision, key)
    _add_empty_adapter(model, settings, name, section, "CAUSAL_LM" if is_generator else "TOKEN_CLS")


def empty_model(settings: ModelSettings, key: str, scratch: ScratchConfig) -> PreTrainedModel:
    """The causal model that the setting `key` names, or else `scratch`, with its adapter's layers and no weights."""
    name = settings.model_name_or_path or "model.scratch"
    with _explained(name, key), torch.device("meta"):
        if settings.model_name_or_path is None:
            model = scratch_model(scratch, scratch_tokenizer())
        else:
            model = AutoModelForCausalLM.from_config(load_architecture(name, settings.model_revision))
    _add_empty_adapter(model, settings, name, key.partition(".")[0], "CAUSAL_LM")
    return model


def load_architecture(name: str, revision: str | None = None) -> PreTrainedConfig:
    if is_adapter(name):
        name, revision = adapter_base(name, revision)
    return AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)


def load_tokenizer(name: str, revision: str | None = None, key: str = "the model") -> PreTrainedTokenizerBase:
    with _explained(name, key):
        if is_adapter(name) and not any(Path(name).glob("tokenizer*")):  # PEFT saves none
            name, revision = adapter_base(name, revision)
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        if not tokenizer.encode("1", add_special_tokens=False):
            raise OSError("it has no tokenizer files")
    return tokenizer


def load_model(
    name: str, dtype: torch.dtype, revision: str | None = None, kind: Any = AutoModelForCausalLM, **options: Any
) -> PreTrainedModel:
    """A whole model, on the CPU. The folder of an adapter gives its base model with the adapter merged."""
    with _explained(name, "its name"):
        architecture = load_architecture(name, revision)
        architecture.update(options)
        if not is_adapter(name):
            return _pretrained(kind, name, revision, dtype, config=architecture, **PLAIN_LOADING)
        merged = merge_adapter(_adapted(name, dtype, revision), dtype)
        if kind is AutoModelForCausalLM:
            return merged.requires_grad_()
        architecture.get_text_config().vocab_size = len(merged.get_input_embeddings().weight)
        model = kind.from_config(architecture, dtype=dtype)
        model.base_model.load_state_dict(merged.base_model.state_dict())
        return model.eval()


def load_policy(name: str, dtype: torch.dtype, revision: str | None = None) -> PreTrainedModel | PeftModel:
    """A model to sample from. In bfloat16 an adapter stays apart from its base, as it was in training."""
    if dtype == torch.float32 or not is_adapter(name):
        return load_model(name, dtype, revision)
    with _explained(name, "its name"):
        return _adapted(name, dtype, revision)


def peft_config(settings: ModelSettings, task: str = "CAUSAL_LM") -> PeftConfig | None:
    """The adapter that the settings ask for. It has no dropout, which would move PPO's ratio from 1."""
    values = {entry.name: getattr(settings, entry.name) for entry in fields(ModelSettings)}
    values["lora_target_modules"] = settings.lora_target_modules or "all-linear"
    frozen = "|".join(map(str, range(min(values.pop("lora_frozen_blocks"), _MOST_BLOCKS))))
    adapter = get_peft_config(ModelConfig(**values, lora_dropout=0.0, lora_task_type=task))
    patterns = [r"(.*\.)?(score|classifier)"] if task == "TOKEN_CLS" else []  # the new head is tuned whole
    if frozen:
        patterns.append(rf"([^\W\d]\w*\.)+({frozen})\..*")  # a block's number is the first in a layer's name
    if adapter is not None and patterns:
        adapter.exclude_modules = "|".join(patterns)
    return adapter


def training_dtype(settings: ModelSettings, compute: torch.dtype) -> torch.dtype:
    """Weights that are tuned stay in float32, where small updates are not rounded away."""
    return compute if settings.use_peft else torch.float32


def context_length(architecture: PreTrainedConfig) -> int | None:
    return getattr(architecture.get_text_config(), "max_position_embeddings", None)


def is_adapter(name: str) -> bool:
    return (Path(name) / "adapter_config.json").is_file()


def _pretrained(kind: Any, name: str, revision: str | None, dtype: torch.dtype, **options: Any) -> PreTrainedModel:
    """transformers would draw a weight that is missing at random. Only a reward model's new head may be."""
    model, report = kind.from_pretrained(name, revision=revision, dtype=dtype, output_loading_info=True, **options)
    prefix = "" if kind is AutoModelForCausalLM else f"{model.base_model_prefix}."
    if missing := sorted(key for key in report["missing_keys"] if key.startswith(prefix)):
        raise ValueError(f"it has no weights for {missing[0]}")
    return restore_merged_adapter(model, name, revision)


def _adapted(name: str, dtype: torch.dtype, revision: str | None) -> PeftModel:
    base, revision = adapter_base(name, revision)
    with damaged_model_explained(base):
        model = _pretrained(AutoModelForCausalLM, base, revision, dtype, use_kernels=False)
    require_same_base(name, base)
    if (tokens := len(load_tokenizer(name, revision))) > len(model.get_input_embeddings().weight):
        model.resize_token_embeddings(tokens)
    return with_adapter(model, name)


def _add_empty_adapter(model: PreTrainedModel, settings: ModelSettings, name: str, section: str, task: str) -> None:
    if (adapter := peft_config(settings, task)) is None:
        return
    try:
        with torch.device("meta"):
            get_peft_model(model, restrict_training(model, adapter))
    except (TypeError, ValueError) as error:
        frozen = settings.lora_frozen_blocks
        raise InputError(
            f"{name} cannot take an adapter on {settings.lora_target_modules or 'its linear layers'}. Set "
            f"{section}.lora_target_modules to names of its linear layers, or remove the setting."
            + (f" {section}.lora_frozen_blocks is {frozen}, and must leave a block." if frozen else "")
        ) from error


@contextmanager
def _explained(name: str, key: str) -> Iterator[None]:
    with damaged_model_explained(name):
        try:
            if name.startswith((".", "/", "~")) and not Path(name).is_dir():
                raise OSError("there is no such folder")
            yield
        except InputError:
            raise
        except (OSError, ValueError) as error:
            reason = first_line(error)
            raise InputError(
                f"The model {name} cannot be loaded: {reason}. Set {key} to a model folder or to a name on the "
                "Hugging Face Hub; a gated model needs `hf auth login`."
            ) from error
