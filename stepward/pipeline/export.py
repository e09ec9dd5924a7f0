"""A run's final policy as a plain transformers folder."""

import re
from dataclasses import asdict
from pathlib import Path
from pprint import pformat

import torch
import yaml
from huggingface_hub import ModelCard
from transformers import GenerationConfig, PreTrainedTokenizerBase

from stepward.config import Config, FormatConfig
from stepward.config.loading import load_config, with_settings
from stepward.generation.generator import stop_ids
from stepward.generation.prompts import conversation, encode_prompt, plain_chat_template
from stepward.models.loading import load_model, load_tokenizer
from stepward.pipeline.policy import (
    EXPORTED_PROBLEMS,
    EXPORTED_SETTINGS,
    as_trained,
    final_policy,
    lack_of_gain,
    policy_sampling,
    training_fingerprints,
)
from stepward.utils.files import CARD, write_json, write_text
from stepward.utils.privacy import without_private

_QUESTION = "YOUR QUESTION"
_USE = """from transformers import AutoModelForCausalLM, AutoTokenizer

model = AutoModelForCausalLM.from_pretrained("FOLDER")
tokenizer = AutoTokenizer.from_pretrained("FOLDER")
messages = {messages}
inputs = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt"{options})
output = model.generate(**inputs, max_new_tokens={length})
print(tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))"""


def write_export(run: Path, folder: Path, dtype: str) -> None:
    policy = final_policy(run).resolve()
    config = as_trained(load_config(run / "config.yaml"), run, "ppo")
    config = with_settings(config, policy_sampling(config))
    config.format.chat_template_kwargs = without_private(config.format.chat_template_kwargs)

    model = load_model(str(policy), getattr(torch, dtype), config.model.model_revision)
    tokenizer = load_tokenizer(str(policy))
    tokenizer.chat_template = tokenizer.chat_template or plain_chat_template(tokenizer)
    # The base model's own top-k or repetition penalty would change the answers. Training used neither.
    model.generation_config = GenerationConfig(
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=sorted(stop_ids(model, tokenizer)),
        pad_token_id=tokenizer.pad_token_id,
    )
    model.config.use_cache = True

    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    write_text(folder / CARD, _card(policy, config, tokenizer, lack_of_gain(run)))
    write_text(folder / EXPORTED_SETTINGS, _settings(config))
    if fingerprints := training_fingerprints(run, "ppo"):
        write_json(folder / EXPORTED_PROBLEMS, sorted(fingerprints))


def _settings(config: Config) -> str:
    """What `stepward eval` needs to question the model as its run did. It names no folder of this machine."""
    settings = {
        "precision": config.precision,
        "data": {"verifier": Path(config.data.verifier).name},
        "format": asdict(config.format),
        "sampling": {"temperature": config.sampling.temperature, "response_length": config.sampling.response_length},
    }
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def _card(policy: Path, config: Config, tokenizer: PreTrainedTokenizerBase, warning: str | None) -> str:
    """The policy's own card, with its data and results, and with the prompt in place of its section on use."""
    has_card = (policy / CARD).is_file()
    card = ModelCard.load(policy / CARD) if has_card else ModelCard("---\n{}\n---\n# Generator tuned by PPO\n")
    card.data["library_name"], card.data["pipeline_tag"] = "transformers", "text-generation"
    opening, *sections = re.split(r"^(?=## )", card.text.strip(), flags=re.MULTILINE)
    prompt = tokenizer.decode(encode_prompt(_QUESTION, tokenizer, config.format), clean_up_tokenization_spaces=False)
    parts = [
        opening,
        *filter(None, [warning]),
        "## Prompt",
        f"It was trained on this prompt, at temperature {config.sampling.temperature:g} and with responses of up to "
        f"{config.sampling.response_length} tokens. With another prompt it may do worse.",
        _fenced("text", str(prompt)),
        "## Use",
        "`FOLDER` is this folder, or its name on the Hub.",
        _fenced("python", _usage(config.format, config.sampling.response_length)),
        *(section for section in sections if not section.startswith("## Use\n")),
    ]
    return f"---\n{card.data.to_yaml()}\n---\n\n" + "\n\n".join(part.strip() for part in parts) + "\n"


def _usage(prompt_format: FormatConfig, length: int) -> str:
    messages = pformat(list(map(asdict, conversation(_QUESTION, prompt_format))), width=108, sort_dicts=False)
    options = f", **{prompt_format.chat_template_kwargs!r}" if prompt_format.chat_template_kwargs else ""
    return _USE.format(messages=messages.replace("\n", "\n" + " " * 11), options=options, length=length)


def _fenced(language: str, text: str) -> str:
    """A code block that no backticks in the text can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
