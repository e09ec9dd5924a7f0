"""`paper` without a download: its config, on generated problems and on random models of its shapes."""

import json
from pathlib import Path
from typing import Any

import torch
import yaml
from transformers import AutoConfig, AutoModelForTokenClassification

from rewards.models import ORM, PRM
from stepward import load_config
from stepward.doctor.random_models import NamedModel, write_random_model
from stepward.models.scratch import scratch_tokenizer
from stepward.runtime.devices import distributed_state

_KEYS = ("num_hidden_layers", "hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads")
_SHAPES = {  # of SmolLM3-3B and Qwen2.5-1.5B, each with its vocabulary
    "smollm3": ((36, 2048, 11_008, 16, 4), 128_256),
    "qwen2": ((28, 1536, 8960, 12, 2), 151_936),
}
_SMALL_SHAPE = (4, 64, 128, 2, 1), 512
# A token is a character here. So these texts have about as many as `paper`'s prompt and a question of GSM8K have.
_SYSTEM_PROMPT = "Solve the problem step by step."
_QUESTION = "{0} crates hold {1} jars each, and {0} jars break on the way. How many jars are left?"
_SMALL_SETTINGS = {
    "sampling": {"response_length": 16, "batch_size": 8},
    "generate": {"num_samples": 2},
    "select": {"num_samples": 2, "strategies": ["cot", "prm", "orm"]},
    "ppo": {"per_device_train_batch_size": 4, "num_generations": 2},
}


def write_workload(folder: Path, small: bool) -> None:
    """`paper.yaml`, and what it names. The models' weights are left to `write_weights`."""
    tokenizer = scratch_tokenizer()
    special = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("pad", "bos", "eos")}
    for name, shape in _SHAPES.items():
        sizes, vocabulary = _SMALL_SHAPE if small else shape
        options = dict(zip(_KEYS, sizes, strict=True)) | special | {"tie_word_embeddings": True, "dtype": "bfloat16"}
        AutoConfig.for_model(name, vocab_size=vocabulary, **options).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
        (folder / name / "model.safetensors").write_bytes(b"\x02\0\0\0\0\0\0\0{}")  # a file of no tensors

    numbers = range(2, 22 if small else 88)  # GSM8K has about 86 * 86 training problems
    problems = ({"question": _QUESTION.format(a, b), "answer": str(a * b - a)} for a in numbers for b in numbers)
    (folder / "problems.jsonl").write_text("".join(json.dumps(problem) + "\n" for problem in problems))
    settings: dict[str, Any] = {
        "extends": "paper",
        "precision": "bfloat16",
        "data": {"train": str(folder / "problems.jsonl")},
        "model": {"model_name_or_path": str(folder / "smollm3")},
        "prm": {"model_name_or_path": str(folder / "qwen2")},
        "orm": {"model_name_or_path": str(folder / "qwen2")},
        "format": {"system_prompt": _SYSTEM_PROMPT},
        "wandb": {"mode": "disabled"},
    }
    (folder / "paper.yaml").write_text(yaml.safe_dump(settings | (_SMALL_SETTINGS if small else {})))


def write_weights(folder: Path) -> dict[str, Any]:
    """The folders `policy`, `prm` and `orm`. The policy writes words in steps, and never stops."""
    config = load_config(folder / "paper.yaml")
    write_random_model(NamedModel("model.model_name_or_path", str(folder / "smollm3")), config, folder / "policy")
    with distributed_state().device:
        architecture = AutoConfig.from_pretrained(folder / "qwen2")
        classifier = AutoModelForTokenClassification.from_config(architecture, dtype=torch.bfloat16)
    for kind in (PRM, ORM):
        kind(classifier, scratch_tokenizer()).save(folder / kind.kind)
    return {}
