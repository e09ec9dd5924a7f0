"""Fingerprints of what a stage's result depends on: its settings, the user's files, and the problems."""

import json
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from itertools import chain
from typing import Any

from stepward.config import Config
from stepward.config.loading import earlier_defaults, flatten
from stepward.config.values import walk_settings
from stepward.data.readers.files import local_path
from stepward.data.splits import Splits
from stepward.records import Problem
from stepward.run import Run
from stepward.runtime.seeds import derive_seed
from stepward.stages import Stage
from stepward.utils.files import digest
from stepward.utils.user_functions import imported_files, source_file

# Settings that name something whose contents are an input.
_MODELS = (".model_name_or_path", "prm.trained", "orm.trained", "select.generator")
_DATA = ("label.file", "label.reference", "evaluate.files", "evaluate.foreign_steps")
_FUNCTIONS = ("reward.step_function", "reward.outcome_function", "label.exact_function")
_CODE_KEYS = ("_function", "data.verifier", "prm.trained")
NAMED_INPUTS = (*_MODELS, *_DATA)
METADATA, _CODE = "the problems' other columns", "a file that your function is in or imports"
LATER_INPUTS = (METADATA, _CODE)  # the manifests of earlier releases lack them

_problem_digests: dict[tuple[int, str], str] = {}


def fingerprinted_settings(config: Config) -> dict[str, Any]:
    """The settings by their dotted keys, as JSON holds them, without the incidental ones."""
    skipped = tuple(f"{key}." for key, entry, _ in walk_settings(config) if entry.metadata.get("incidental"))
    settings = {key: value for key, value in flatten(asdict(config)).items() if not f"{key}.".startswith(skipped)}
    return dict(json.loads(json.dumps(settings, default=str)))


def implied_settings() -> dict[str, Any]:
    """What a setting means where a stored run lacks it: the behaviour of the releases before that setting came."""
    return fingerprinted_settings(Config()) | earlier_defaults()


def changed_setting(stored: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    """In words, the first setting that differs from the one in a stage's manifest."""
    implied = implied_settings()
    # A stored key that is gone is no change, unless the user made it up, as in format.chat_template_kwargs.
    free_form = tuple(f"{key}." for key, value in implied.items() if value == {})
    for key in sorted({*now, *(key for key in stored if key.startswith(free_form))}):
        if (before := stored.get(key, implied.get(key))) != now.get(key):
            return f"{key} was {before!r} and is now {now.get(key)!r}"
    return None


def input_fingerprints(run: Run, stage: Stage, settings: Mapping[str, Any], sampled: bool = False) -> dict[str, str]:
    """Digests of the local files and folders that a stage's settings name, and of its problems."""
    inputs = {}
    for key, value in settings.items():
        if key.endswith((*_MODELS, *_DATA, *_FUNCTIONS)):
            for name in filter(None, value if isinstance(value, list) else [value]):
                path = local_path(name.rpartition(":")[0] or name if key in _FUNCTIONS else name)
                if path.is_dir() or path.is_file():
                    inputs[str(path)] = digest(path, deep=key in _DATA, sampled=sampled)
    if path_of_verifier := source_file(settings.get("data.verifier", "")):
        inputs[f"the verifier {settings['data.verifier']}"] = digest(path_of_verifier)
    if any(":" in str(value) for key, value in settings.items() if key.endswith(_CODE_KEYS)):
        # Only a user's function can read them.
        columns = [[problem.metadata for problem in _problems(run.problems, split)] for split in stage.problems]
        inputs[METADATA] = f"{derive_seed(json.dumps(columns, sort_keys=True, default=str)):x}"
    return inputs | {f"the {split} problems": problem_digest(run.problems, split) for split in stage.problems}


def code_fingerprint(settings: Mapping[str, Any]) -> dict[str, str]:
    """One digest for the users' functions that the settings name, with the users' files that those import."""
    names = [str(value) for key, value in settings.items() if key.endswith(_CODE_KEYS)]
    files = sorted(digest(file) for path in filter(None, map(source_file, names)) for file in imported_files(path))
    return {_CODE: f"{derive_seed(*files):x}"} if files else {}


def _problems(splits: Splits, split: str) -> Iterable[Problem]:
    return chain(*splits.more_tests.values()) if split == "more_tests" else getattr(splits, split)


def problem_digest(splits: Splits, split: str) -> str:
    key = id(splits), split  # a sweep's runs share their splits, which take as long to compare as to digest
    if key not in _problem_digests:
        problems = [(p.question, p.answer, p.solution, *map(asdict, p.messages)) for p in _problems(splits, split)]
        _problem_digests[key] = f"{derive_seed(json.dumps(problems)):x}"
        weakref.finalize(splits, _problem_digests.pop, key)
    return _problem_digests[key]
