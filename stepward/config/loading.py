"""From a YAML file and dotted flags to a checked `Config`, and back to a file."""

import difflib
import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, fields, replace
from functools import cache, reduce
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ArgumentError, ArgumentParser

from stepward.config.checks import check_config
from stepward.config.other_names import advice_for
from stepward.config.schema import Config
from stepward.config.values import walk_settings
from stepward.errors import InputError
from stepward.utils.encoding import decode
from stepward.utils.files import write_text
from stepward.utils.packaged import PACKAGED

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
_LIBRARIES = ("stepward", "torch", "transformers", "trl", "peft", "accelerate", "datasets", "math-verify")
_PACKAGED = PACKAGED / "configs"
_COMMAND_FLAGS = ("config", "run_dir", "overwrite")


def load_config(
    source: str | Path | None = "tiny", overrides: Sequence[str] = (), run_dir: Path | None = None
) -> Config:
    """Read a config file or a packaged config, then apply flags such as `["--ppo.lam", "1"]`.

    A `source` of None stands for the defaults. Where a default has changed between releases, the run stored in
    `run_dir` keeps its own value unless one is given.
    """
    path = None if source is None else find_config(source)
    settings = _merged(_defaults_of_run(run_dir), _extended(path) if path else {})
    _reject_hydra_style(overrides)
    reject_unknown(flag_names(overrides), "Unknown option --")
    parser = _shared_parser()
    where = str(path)
    try:
        parsed = parser.parse_object(settings)
        where = "On the command line"
        parsed = parser.parse_args(list(overrides), namespace=parsed)
    except ArgumentError as error:
        reason = " ".join(str(error).split())
        raise InputError(f"{where}: {reason}. `stepward run --help all` lists the settings.") from error
    sections = parser.instantiate(parsed)
    config = Config(**{entry.name: sections[entry.name] for entry in fields(Config)})
    # A shell passes \n as two characters, and so does YAML outside double quotes.
    config.format.step_separator = config.format.step_separator.replace("\\n", "\n")
    for section in (config.model, config.prm, config.orm, config.teacher):
        if (name := section.model_name_or_path) and name.startswith("~/"):  # in a file, no shell expands it
            section.model_name_or_path = str(Path(name).expanduser())
    check_config(config)
    return config


def save_config(config: Config, path: Path) -> None:
    header = {"format_version": FORMAT_VERSION, "versions": {name: version(name) for name in _LIBRARIES}}
    write_text(path, yaml.safe_dump(header | asdict(config), sort_keys=False, allow_unicode=True))


def earlier_defaults() -> dict[str, Any]:
    """For each setting declared with `new_default`, the value that stands for the releases without it."""
    return {key: entry.metadata["before"] for key, entry, _ in walk_settings(Config()) if "before" in entry.metadata}


def flag_names(words: Sequence[str]) -> list[str]:
    """The keys that flags such as `["--ppo.lam", "1"]` set."""
    return [word[2:].split("=")[0].rstrip("+") for word in words if word.startswith("--")]


@cache
def _shared_parser() -> ArgumentParser:
    """Building one takes as long as parsing with it."""
    parser = ArgumentParser(exit_on_error=False, allow_abbrev=False)
    parser.add_class_arguments(Config)
    return parser


def _reject_hydra_style(words: Sequence[str]) -> None:
    """verl's settings are written `key=value`, with no dashes."""
    for before, word in zip(["", *words], words, strict=False):
        is_value = before.startswith("--") and "=" not in before
        if not is_value and (found := re.match(r"\+*(\w[\w.]*)=", word)):
            reject_unknown([found[1]], "Unknown option ")
            raise InputError(f"A setting needs its dashes here. Write --{word.lstrip('+')}.")


def with_settings(section: Any, settings: Mapping[str, Any]) -> Any:
    """A copy of a config, or of a section, with new values for some dotted keys."""
    for key, value in settings.items():
        name, _, rest = key.partition(".")
        section = replace(section, **{name: with_settings(getattr(section, name), {rest: value}) if rest else value})
    return section


def find_config(source: str | Path, beside: Path | None = None) -> Path:
    """A file, or a packaged config by its name. A path that stands in the file `beside` may be relative to it."""
    given = Path(source).expanduser()
    for path in (*([beside.parent / given] if beside else []), given, _PACKAGED / f"{source}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in _PACKAGED.glob("*.yaml")))
    where = f", which {beside} names" if beside else ""
    raise InputError(f"There is no config file {source}{where}. Give a YAML file, or one of: {names}.")


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings by their dotted keys."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, Mapping) and value:
            flat |= flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value
    return flat


class _Loader(yaml.SafeLoader):
    """Refuses a key that stands twice, where YAML would silently drop the first, a whole section perhaps."""

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        names = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in names[:index] and not getattr(node, "is_merged", False):
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key {key.value}")
        vars(node)["is_merged"] = True  # from here on it also holds the keys of `<<`, which may be overridden
        super().flatten_mapping(node)


def _extended(path: Path, children: tuple[Path, ...] = ()) -> dict[str, Any]:
    """A file's settings, on top of those of the config that its `extends` names."""
    if path.resolve() in children:
        raise InputError(f"{path} extends itself, by way of {children[-1]}. Remove one `extends`.")
    settings = _read_yaml(path)
    is_stored = "versions" in settings  # only `save_config` writes that
    settings = _merged(nested(earlier_defaults()) if is_stored else {}, _without_header(settings, path))
    parent = settings.pop("extends", None)
    reject_unknown((key for key, value in flatten(settings).items() if value != {}), f"{path}: unknown key ")
    if parent is None:
        return settings
    return _merged(_extended(find_config(str(parent), beside=path), (*children, path.resolve())), settings)


def _defaults_of_run(folder: Path | None) -> dict[str, Any]:
    earlier = earlier_defaults()
    if not earlier or folder is None or not (folder / "config.yaml").is_file():
        return {}
    stored = flatten(read_settings(folder / "config.yaml"))
    return nested({key: stored.get(key, value) for key, value in earlier.items()})


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for key, value in flat.items():
        *sections, name = key.split(".")
        reduce(lambda inner, section: inner.setdefault(section, {}), sections, settings)[name] = value
    return settings


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    sections = [name for name, value in changes.items() if isinstance(value, dict) and isinstance(base.get(name), dict)]
    return {**base, **changes} | {name: _merged(base[name], changes[name]) for name in sections}


def read_settings(path: Path) -> dict[str, Any]:
    return _without_header(_read_yaml(path), path)


def _read_yaml(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(decode(path.read_bytes()), _Loader) or {}
    except (yaml.YAMLError, OSError, RecursionError) as error:
        reason = " ".join(str(error).split()).replace('in "<unicode string>",', "at")
        raise InputError(f"{path} cannot be read as YAML: {reason}. Mend it.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold settings by name, such as `seed: 0`.")
    return settings


def _without_header(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    if settings.pop("versions", None) and isinstance(ppo := settings.get("ppo"), dict):
        # A stored run may hold the settings with which PPO once tuned the reward models as it went.
        removed = {key: ppo.pop(key) for key in list(ppo) if key.startswith("refresh_")}
        if removed.get("refresh_steps"):
            logger.warning("%s has ppo.refresh_steps. Any further PPO keeps the run's reward models frozen.", path)
    if (found := settings.pop("format_version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise InputError(f"{path} has format {found}; this Stepward reads {FORMAT_VERSION}. Upgrade it.")
    # A section whose keys are all commented out reads as null.
    return {name: value for name, value in settings.items() if value is not None}


def reject_unknown(keys: Iterable[str], complaint: str) -> None:
    known = flatten(asdict(Config()))
    for key in keys:
        if any(f"{key}.".startswith(f"{name}.") for name in known):
            continue
        if inside := [name for name in known if name.startswith(f"{key}.")]:
            raise InputError(f"{complaint}{key}. That is a section: set one of its keys, such as {inside[0]}.")
        raise InputError(f"{complaint}{key}. {advice_for(key) or _suggestion(key, list(known))}")


def _suggestion(key: str, known: Sequence[str]) -> str:
    if key in _COMMAND_FLAGS:
        return f"It is no setting, but a flag of the commands, as in `stepward run --{key}`."
    in_sections = [name for name in known if name.endswith(f".{key}")]
    close = in_sections or difflib.get_close_matches(key, [*known, "extends", *_COMMAND_FLAGS], n=1)
    return f"Did you mean {' or '.join(close)}?" if close else "`stepward run --help all` lists the settings."
