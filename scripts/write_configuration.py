"""Writes docs/configuration.md from the dataclasses in stepward/config. Run it after changing a setting."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from inspect import cleandoc
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from stepward.config import Config
from stepward.config.descriptions import as_yaml, meanings

PAGE = Path(__file__).parents[1] / "docs/configuration.md"

_OPENING = """\
<!-- Written by `python scripts/write_configuration.py` from stepward/config/. Change a docstring there. -->
# Configuration

A key stands in a YAML file under its section, or on the command line as a dotted flag. These two set the same:

```yaml
extends: small
ppo: {kl_coef: 0.02, stop_on: [kl_runaway]}
```

```sh
stepward run --config small --ppo.kl_coef 0.02 --ppo.stop_on '[kl_runaway]'
```

The defaults below hold where the config says nothing, and `tiny`, `small` and `paper` each change some. A run's
`config.yaml` has all the values that it used. [Runs](runs.md) tells how configs are named and extended.

A key with † can change without putting a finished stage out of date."""
_HEAD = "| Key | Default | Takes | Meaning |\n|---|---|---|---|"
_WORDS = {NoneType: "`null`", bool: "`true`, `false`", str: "text", int: "integer", float: "number", dict: "mapping"}
_MARKUP = str.maketrans({mark: f"\\{mark}" for mark in "\\<*|$"})


def page() -> str:
    config = Config()
    sections = {name: value for name, value in vars(config).items() if is_dataclass(value)}
    contents = " · ".join(f"[{name}](#{name})" for name in sections)
    parts = [_OPENING, contents, _table(config, "")]
    for name, section in sections.items():
        parts += _section(section, name)
    return "\n\n".join(parts) + "\n"


def _section(section: Any, key: str) -> Iterator[str]:
    yield f"{'#' * (key.count('.') + 2)} {key}"
    yield _prose(section.__doc__)
    yield _table(section, f"{key}.")
    for name, value in vars(section).items():
        if is_dataclass(value):
            yield from _section(value, f"{key}.{name}")


def _table(section: Any, prefix: str) -> str:
    described, rows = meanings(type(section)), [_HEAD]
    for entry in fields(section):
        if not is_dataclass(default := getattr(section, entry.name)):
            key = f"`{prefix}{entry.name}`" + (" †" if entry.metadata.get("incidental") else "")
            rows.append(f"| {key} | `{as_yaml(default)}` | {_takes(entry.type)} | {_prose(described[entry.name])} |")
    return "\n".join(rows)


def _takes(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return ", or ".join(map(_takes, arguments))
    if origin is Annotated:
        return f"{_takes(arguments[0])}, {arguments[1].words}"
    if origin is Literal:
        return ", ".join(f"`{choice}`" for choice in arguments)
    if origin is list:
        return f"list ({_takes(arguments[0])})"
    return _WORDS[dict if is_dataclass(annotation) else origin or annotation]


def _prose(docstring: str) -> str:
    return " ".join(cleandoc(docstring).split()).translate(_MARKUP)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
