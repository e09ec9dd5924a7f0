"""`paper` at an eighth of its widths and vocabularies, with all its layers and random weights."""

import json
import math
import string

import torch
import yaml
from safetensors.torch import load_file
from tokenizers import Tokenizer, decoders, models
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForTokenClassification, PreTrainedTokenizerFast

from rewards.models import ORM, PRM
from stepward.models.scratch import scratch_tokenizer
from tests.end_to_end.commands import lines

# SmolLM3-3B and Qwen2.5-1.5B. Half as many heads are 32 wide, the narrowest that vLLM runs on a CPU.
_SHAPES = {
    "smollm3": {"layers": 36, "width": 2048, "mlp": 11_008, "heads": 16, "key_heads": 4, "vocabulary": 128_256},
    "qwen2": {"layers": 28, "width": 1536, "mlp": 8960, "heads": 12, "key_heads": 2, "vocabulary": 151_936},
}

# A random model solves nothing, so half of its responses count as right.
_VERIFIER = "def verify(problem, response):\n    return sum(response.encode()) % 2 == 0\n"
_ADAPTER = {"lora_r": 4, "lora_alpha": 4}
_SETTINGS = """
extends: paper
precision: bfloat16
wandb: {mode: disabled}
data: {test_limit: 2, validation_limit: 2}
format: {system_prompt: Solve it.}
sampling: {response_length: 6}
generate: {num_problems: 12, num_samples: 4}
label: {num_rollouts: 2}
evaluate: {probe_limit: 2}
select: {num_samples: 2, strategies: [cot, prm, orm, beam]}
ppo:
  total_episodes: 12
  episodes_per_update: 4
  num_generations: 2
  num_mini_batches: 1
  warmup_steps: 0
  kl_coef: 0.02  # so that the reference model runs too
  learning_rate: 1.0e-3
"""


def write_scale_model(folder):
    """Its config, beside the models that it names and the folders `prm` and `orm` of untrained reward models."""
    torch.manual_seed(0)
    for name in _SHAPES:
        architecture, tokenizer = _architecture(name), _tokenizer(_SHAPES[name]["vocabulary"] // 8)
        model = AutoModelForCausalLM.from_config(architecture, dtype=torch.bfloat16)
        model.generation_config.eos_token_id = [2, *range(200, len(tokenizer), 4)]
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    classifier = AutoModelForTokenClassification.from_config(architecture, dtype=torch.bfloat16)
    for kind in (PRM, ORM):
        kind(classifier, tokenizer).save(folder / kind.kind)

    (folder / "verifier.py").write_text(_VERIFIER)
    problems = ({"question": f"{a}+{b}?", "answer": str(a + b)} for a in range(8) for b in range(8))
    (folder / "sums.jsonl").write_text("".join(json.dumps(problem) + "\n" for problem in problems))
    settings = yaml.safe_load(_SETTINGS)
    settings["data"] |= {"train": str(folder / "sums.jsonl"), "verifier": f"{folder}/verifier.py:verify"}
    settings["model"] = _ADAPTER | {"model_name_or_path": str(folder / "smollm3")}
    reward_model = {"model_name_or_path": str(folder / "qwen2"), "max_steps": 3, "per_device_train_batch_size": 2}
    (path := folder / "scale.yaml").write_text(
        yaml.safe_dump(settings | dict.fromkeys(("prm", "orm"), _ADAPTER | reward_model))
    )
    return path


def assert_learned(run):
    """The policy starts as its reference, and the updates move every one of its layers."""
    curves = lines(run / "ppo/metrics.jsonl")
    assert [abs(row["policy/kl"]) > 1e-5 for row in curves] == [False, True, True]  # above float32's rounding
    assert all(0 < row["grad_norm"] < math.inf for row in curves)
    (checkpoint,) = run.glob("ppo/checkpoint-*")
    moved = [
        w.abs().max() > 0 for name, w in load_file(checkpoint / "adapter_model.safetensors").items() if "_B" in name
    ]
    assert len(moved) == 36 * 7 and all(moved)


def _architecture(name):
    shape = _SHAPES[name]
    return AutoConfig.for_model(
        name,
        num_hidden_layers=shape["layers"],
        hidden_size=shape["width"] // 8,
        intermediate_size=shape["mlp"] // 8,
        vocab_size=shape["vocabulary"] // 8,
        num_attention_heads=shape["heads"] // 2,
        num_key_value_heads=shape["key_heads"] // 2,
        max_position_embeddings=512,
        tie_word_embeddings=True,
        pad_token_id=0,
        bos_token_id=1,
        eos_token_id=2,
    )


def _tokenizer(size):
    """It reads characters. Each of its other tokens is a whole step, which only a model writes."""
    special = {"pad_token": "<pad>", "bos_token": "<s>", "eos_token": "</s>"}
    symbols = [*special.values(), *string.printable, "Ġ", "Ċ"]  # Qwen's tokenizer spells a space and a line break so
    symbols += [f"{number % 7}+{number}={number + number % 7}\n" for number in range(len(symbols), size)]
    backend = Tokenizer(models.BPE({symbol: index for index, symbol in enumerate(symbols)}, merges=[]))
    backend.decoder = decoders.Fuse()
    return PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=scratch_tokenizer().chat_template, **special)
