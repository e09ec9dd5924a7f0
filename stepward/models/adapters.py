"""Saved LoRA adapters: finding the base model, also after a run folder was moved, and loading them onto it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from peft import PeftConfig, PeftModel, load_peft_weights
from transformers import PreTrainedModel

from stepward.errors import InputError
from stepward.utils.files import BASE_DIGEST, has_digest

_REMEDY = "Save it again from the whole causal model, or mend base_model_name_or_path in its adapter_config.json."


def adapter_base(adapter: str, revision: str | None = None) -> tuple[str, str | None]:
    """The name and the revision of the model that an adapter was trained on.

    PEFT stores a folder by its absolute path. Where that was a part of the adapter's own run, the part that lies
    beside the adapter now is taken, even if the old path still exists: it may hold another run by now.
    """
    settings, folder = PeftConfig.from_pretrained(adapter), Path(adapter).resolve()
    named = Path(str(settings.base_model_name_or_path))
    # A warmup/ may be left over from other settings, so the manifest must say that PPO read it.
    is_sft_model = named.name == "warmup" and "warmup" in _ppo_entry(folder)["inputs"]
    if folder.parent.name == "ppo" and (is_sft_model or named.parts[-2:] == ("ppo", "base")):
        if ((base := folder.parent / "base") / "config.json").is_file():  # a replaced SFT model is kept there too
            return str(base), None
        if is_sft_model and (base := folder.parents[1] / "warmup").is_dir():
            return str(base), None
    return str(settings.base_model_name_or_path), settings.revision or revision


def require_same_base(adapter: str, base: str) -> None:
    """Refuse a run's adapter if the folder of its base holds another model than PPO read."""
    entry, note = _ppo_entry(Path(adapter).resolve()), Path(adapter, BASE_DIGEST)
    read = entry["inputs"] | ({"warmup": note.read_text("ascii")} if note.is_file() else {})
    recorded = read.get("warmup") or read.get(str(Path(base)))
    if recorded and Path(base).is_dir() and not any(has_digest(Path(base), recorded, old) for old in (False, True)):
        raise InputError(
            f"{base} has changed since the adapter {adapter} was trained on it, and the two no longer fit. "
            "Restore that model, or train PPO again with --overwrite."
        )


def with_adapter(model: PreTrainedModel, adapter: str) -> PeftModel:
    """PEFT only warns of weights that fit no layer, and would leave the base model as it is."""
    settings = PeftConfig.from_pretrained(adapter)
    if settings.is_prompt_learning or settings.task_type not in (None, "CAUSAL_LM"):
        raise InputError(f"{adapter} is no adapter of a generator's layers. Name a LoRA adapter for CAUSAL_LM.")
    layers = [model.get_input_embeddings(), model.get_output_embeddings()]
    names = {name for name, layer in model.named_modules() if layer in layers}
    for key, weight in load_peft_weights(adapter, "cpu").items():  # it may bring new tokens, or a padded vocabulary
        if key.removeprefix("base_model.model.").removesuffix(".weight").removesuffix(".base_layer") in names:
            model.resize_token_embeddings(len(weight), mean_resizing=False)
    try:
        tuned = PeftModel(model, settings)
        report = tuned.load_adapter(adapter, "default", torch_device="cpu", strict_adapter_check="ignore")
    except (KeyError, RuntimeError) as error:
        if not (isinstance(error, KeyError) or "size mismatch" in str(error)):
            raise
        raise InputError(f"The adapter {adapter} has other layers than {model.name_or_path}. {_REMEDY}") from error
    unused = [key for key in report.unexpected_keys if ".modules_to_save." not in key]  # PEFT saves those twice
    if unfit := [*unused, *report.missing_keys]:
        raise InputError(
            f"The weights of the adapter {adapter} do not fit the layers of {model.name_or_path}: {len(unfit)} are "
            f"missing or have no layer, such as {unfit[0]}. {_REMEDY}"
        )
    return tuned.requires_grad_(False).eval()


def _ppo_entry(adapter: Path) -> dict[str, Any]:
    """The manifest of the PPO stage, if one made this adapter."""
    with suppress(OSError, ValueError):
        if adapter.parent.name == "ppo":
            return {"inputs": {}, **json.loads((adapter.parents[1] / "stages/ppo.json").read_bytes())}
    return {"inputs": {}}
