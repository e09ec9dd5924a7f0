"""Model cards: a README.md beside each saved model, with its data, settings and results.

A card travels with its model, so it names no folder of this machine and no server.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import PurePath
from typing import Any

from huggingface_hub import ModelCard, ModelCardData

from stepward.config import Config, ModelSettings
from stepward.config.loading import flatten
from stepward.data.readers.files import SUFFIXES, local_path
from stepward.models.loading import is_adapter
from stepward.pipeline.manifest import Manifest
from stepward.stages import Stage
from stepward.utils.files import CARD, write_text
from stepward.utils.privacy import without_private
from stepward.verifiers import verifier_name

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_OUTSIDE = ("/", "~", "..", "\\")
_GENERATE = """from {library} import {loader}
from transformers import AutoTokenizer

model = {loader}.from_pretrained("FOLDER")
tokenizer = AutoTokenizer.from_pretrained("FOLDER")"""
_SCORE = """from stepward import {kind}

model = {kind}.load("FOLDER")
scores = model.score(["47+8-3"], [["47+8=55", "55-3=52", "Answer: 52"]])"""


@dataclass(frozen=True)
class _Model:
    folder: str
    section: str  # the config section that names its start
    title: str
    about: str


_MODELS = {
    "warmup": _Model("warmup", "model", "SFT generator", "It was tuned on solutions that go step by step."),
    "train-prm": _Model("prm", "prm", "Process reward model", "It gives each step of a solution a score from 0 to 1."),
    "train-orm": _Model("orm", "orm", "Outcome reward model", "It gives a whole solution a score from 0 to 1."),
    "ppo": _Model("ppo/final", "model", "Generator tuned by PPO", "It solves problems step by step."),
}


def write_cards(manifest: Manifest, finished: Stage) -> None:
    """Write the card of the model that a stage made, or refresh those of the models that it measured."""
    for name in finished.needs if finished.name == "evaluate" else (finished.name,):
        if name in _MODELS:
            path = manifest.run.folder / _MODELS[name].folder / CARD
            write_text(path, str(_card(manifest, manifest.stages[name], finished)))


def _card(manifest: Manifest, stage: Stage, finished: Stage) -> ModelCard:
    config, model = manifest.run.config, _MODELS[stage.name]
    is_generator, start = model.section == "model", _start(config, model)
    has_adapter = is_adapter(str(manifest.run.folder / model.folder))
    header = ModelCardData(
        base_model=_hub_name(start.model_name_or_path),
        datasets=list(filter(None, map(_hub_name, [config.data.train, *config.data.more_train]))) or None,
        library_name="peft" if has_adapter else "transformers",
        pipeline_tag="text-generation" if is_generator else "token-classification",
        tags=["stepward", model.folder.removesuffix("/final")],
    )
    results = manifest.results(stage)
    if finished != stage:
        results[model.section] = manifest.results(finished).get(model.section, {})
    settings = without_private(manifest.settings(stage))
    parts = [
        f"# {model.title}",
        f"Made by Stepward {version('stepward')}. {model.about} {_lineage(stage, start)}",
        "## Use",
        "`FOLDER` is this folder, or its name on the Hub.",
        f"```python\n{_loading(model, has_adapter)}\n```",
        "## Data",
        "\n".join(f"- {line}" for line in _data(manifest, is_generator)),
        "## Results",
        "\n".join(["| Key in summary.json | Value |", "|---|---|", *_figures(results)]),
        "## Settings",
        "\n".join(["```yaml", *(f"{key}: {json.dumps(value)}" for key, value in _public(settings).items()), "```"]),
    ]
    return ModelCard(f"---\n{header.to_yaml()}\n---\n\n" + "\n\n".join(parts) + "\n")


def _start(config: Config, model: _Model) -> ModelSettings:
    section: ModelSettings = getattr(config, model.section)
    return section if section.model_name_or_path else config.model


def _lineage(stage: Stage, start: ModelSettings) -> str:
    name = start.model_name_or_path
    origin = _code(name) if name else "a character-level Llama with random weights"
    return f"It starts from {origin}{', after supervised fine-tuning' if 'warmup' in stage.needs else ''}."


def _loading(model: _Model, has_adapter: bool) -> str:
    if model.section != "model":
        return _SCORE.format(kind=model.section.upper())
    if has_adapter:
        return _GENERATE.format(library="peft", loader="AutoPeftModelForCausalLM")
    return _GENERATE.format(library="transformers", loader="AutoModelForCausalLM")


def _data(manifest: Manifest, is_generator: bool) -> Iterator[str]:
    data, label, splits = manifest.run.config.data, manifest.run.config.label, manifest.run.problems
    train = ", ".join(map(_code, [data.train, *data.more_train]))
    if not is_generator and label.file and "generate" not in manifest.stages:
        yield f"Solutions and labels: {_code(label.file)}."
    else:
        yield f"Training problems: {len(splits.train):,} from {train}."
        if not is_generator:
            yield f"Solutions: the generator's, labelled by the {_code(label.labeller)} labeller."
    if (verifier := verifier_name(data)) != "math":
        yield f"Verifier: {_code(verifier)}."
    if is_generator:
        validation, test = (_code(source) if source else train for source in (data.validation, data.test))
        yield f"Validation problems: {len(splits.validation):,} from {validation}."
        yield f"Test problems: {len(splits.test):,} from {test}."
    else:
        yield f"Held out from training: {data.holdout:.0%} of the labelled problems."


def _figures(results: Mapping[str, Any]) -> Iterator[str]:
    """A table row for each number or list of numbers, and for the alarms. Free text may hold anything."""
    for key, value in flatten(_public(results)).items():
        values = value if isinstance(value, list) else [value]
        if key.endswith(".alarms") or (values and all(isinstance(item, int | float) for item in values)):
            text = ", ".join(f"{item:.4g}" if isinstance(item, float) else str(item) for item in values)
            yield f"| {_code(key)} | {text or 'none'} |"


def _public(value: Any) -> Any:
    """The value, with each path that leads out of the working folder cut to its last part."""
    if isinstance(value, Mapping):
        return {_public(key): _public(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_public, value))
    if isinstance(value, str) and (value.startswith(_OUTSIDE) or PurePath(value).is_absolute()):
        return PurePath(value).name
    return value


def _code(text: str) -> str:
    return "`" + re.sub(r"[`|\s]", " ", _public(text)) + "`"


def _hub_name(source: str | None) -> str | None:
    name = (source or "").split(":")[0]
    is_on_hub = _HUB_NAME.fullmatch(name) and not name.lower().endswith(SUFFIXES) and not local_path(name).exists()
    return name if is_on_hub else None
