"""Loading pretrained models, with errors that name the setting to change."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import torch
from peft import AutoPeftModelForCausalLM, PeftConfig
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)
from trl import ModelConfig, get_peft_config

from stepward.config import ModelSettings
from stepward.errors import InputError


def check_model(settings: ModelSettings, section: str) -> None:
    """Fail now, and without reading weights, if a model will not load or take its adapter later."""
    name, revision = str(settings.model_name_or_path), settings.model_revision
    key = f"{section}.model_name_or_path"
    with _explained(name, key), torch.device("meta"):
        model = AutoModelForCausalLM.from_config(load_architecture(name, revision), trust_remote_code=False)
        if Path(name).is_dir() and not any(Path(name).glob("*.safetensors")):
            raise OSError("the folder has no .safetensors weights")
    load_tokenizer(name, revision, key)
    layers = {layer.rpartition(".")[2] for layer, _ in model.named_modules()}
    for target in settings.lora_target_modules or ():
        if target.isidentifier() and target not in layers:
            raise InputError(f"{name} has no layer {target}. Change or remove {section}.lora_target_modules.")


def load_architecture(name: str, revision: str | None = None) -> PreTrainedConfig:
    if _is_adapter(name):
        name, revision = PeftConfig.from_pretrained(name).base_model_name_or_path, None
    return AutoConfig.from_pretrained(name, revision=revision, trust_remote_code=False)


def load_tokenizer(name: str, revision: str | None = None, key: str = "the model") -> PreTrainedTokenizerBase:
    with _explained(name, key):
        tokenizer = AutoTokenizer.from_pretrained(name, revision=revision, trust_remote_code=False)
        if not tokenizer.encode("1", add_special_tokens=False):
            raise OSError("it has no tokenizer files")
    return tokenizer


def load_model(
    name: str,
    dtype: torch.dtype,
    revision: str | None = None,
    kind: Any = AutoModelForCausalLM,
    **options: Any,
) -> PreTrainedModel:
    """A whole model, on the CPU. The folder of an adapter gives its base model with the adapter merged."""
    with _explained(name, "its name"):
        architecture = load_architecture(name, revision)
        architecture.update(options)
        if not _is_adapter(name):
            return kind.from_pretrained(name, config=architecture, dtype=dtype, revision=revision, use_safetensors=True)
        merged = AutoPeftModelForCausalLM.from_pretrained(name, dtype=torch.float32).merge_and_unload()
        if kind is AutoModelForCausalLM:
            return merged.requires_grad_().to(dtype)
        model = kind.from_config(architecture, dtype=dtype)
        model.base_model.load_state_dict(merged.base_model.state_dict())
        return model.eval()


def peft_config(settings: ModelSettings, task: str = "CAUSAL_LM") -> PeftConfig | None:
    """The adapter that the settings ask for. It has no dropout, which would move PPO's ratio from 1."""
    values = {entry.name: getattr(settings, entry.name) for entry in fields(ModelSettings)}
    values["lora_target_modules"] = settings.lora_target_modules or "all-linear"
    return get_peft_config(ModelConfig(**values, lora_dropout=0.0, lora_task_type=task))


def training_dtype(settings: ModelSettings, compute: torch.dtype) -> torch.dtype:
    """Weights that are tuned stay in float32, where small updates are not rounded away."""
    return compute if settings.use_peft else torch.float32


def context_length(architecture: PreTrainedConfig) -> int | None:
    return getattr(architecture.get_text_config(), "max_position_embeddings", None)


def _is_adapter(name: str) -> bool:
    return (Path(name) / "adapter_config.json").is_file()


@contextmanager
def _explained(name: str, key: str) -> Iterator[None]:
    try:
        if name.startswith((".", "/", "~")) and not Path(name).is_dir():
            raise OSError("there is no such folder")
        yield
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise InputError(
            f"The model {name} cannot be loaded: {reason}. Set {key} to a model folder or to a name on the "
            "Hugging Face Hub; a gated model needs `hf auth login`."
        ) from error
