"""The configs of many cells, without parsing each: that takes half a second, and a grid has hundreds."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from stepward.config import Config
from stepward.config.checks import check_config
from stepward.config.loading import earlier_defaults, flatten, load_config, read_settings, with_settings
from stepward.config.values import walk_settings

_OLDEST = 20  # stages that are looked at: a store may hold thousands


class Configs:
    """A cell is parsed only if it brings a new set of keys or a new value. Others are put together from those."""

    def __init__(self, overrides: Sequence[str], folder: Path | None) -> None:
        self._overrides, self._earlier_run = overrides, _run_of_an_earlier_release(folder) if folder else None
        self._templates: dict[tuple[Path, frozenset[str]], Config] = {}
        self._values: dict[tuple[str, str], Any] = {}

    def load(self, base: Path, settings: Mapping[str, str]) -> Config:
        """`settings` are dotted keys to their text on a command line. The overrides win over them."""
        shape = base, frozenset(settings)
        if shape in self._templates and all(pair in self._values for pair in settings.items()):
            config = with_settings(self._templates[shape], {pair[0]: self._values[pair] for pair in settings.items()})
            check_config(config)
        else:
            flags = [f"--{key}={text}" for key, text in settings.items()]
            config = self._templates[shape] = load_config(base, [*flags, *self._overrides], self._earlier_run)
            self._values |= {(key, settings[key]): value for key, _, value in walk_settings(config) if key in settings}
        return config


def _run_of_an_earlier_release(folder: Path) -> Path | None:
    """A stage in a sweep's store from before a default changed. The sweep keeps its behaviour, as a run does.

    It is the stage with the most earlier defaults, so that what one cell set does not spread to the others.
    """
    earlier = earlier_defaults()
    oldest = sorted(folder.glob("store/*/config.yaml"), key=lambda path: path.stat().st_mtime)[:_OLDEST]
    stored = {path.parent: flatten(read_settings(path)) for path in oldest}
    released = [stage for stage, settings in stored.items() if earlier.keys() - settings.keys()]
    return max(released, key=lambda stage: sum(stored[stage].get(k, v) == v for k, v in earlier.items()), default=None)
