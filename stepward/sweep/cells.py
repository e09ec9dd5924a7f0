"""Reading a sweep file into cells. A cell is one combination of settings, which is run once for each seed."""

import difflib
import json
import logging
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress, product
from math import prod
from pathlib import Path
from typing import Any

from stepward.config import Config
from stepward.config.loading import find_config, flag_names, flatten, read_settings, reject_unknown
from stepward.config.quick import cut_down
from stepward.errors import InputError
from stepward.sweep.configs import Configs
from stepward.sweep.exclusions import matches, not_excluded
from stepward.utils.packaged import PACKAGED

logger = logging.getLogger(__name__)

MAX_RUNS = 10_000
_QUICK_SEEDS = 2
_KEYS: dict[str, tuple[Any, str]] = {  # with the type of each, and an example
    "config": (str, "tiny"),
    "settings": (dict, "{ppo.total_episodes: 640}"),
    "grid": (dict, "{ppo.lam: [0.9, 1]}"),
    "cells": (list, "[{name: orm, reward.prm_weight: 0}]"),
    "exclude": (list, "[{reward.prm_weight: 0, reward.orm_weight: 0}]"),
    "seeds": (list, "[0, 1, 2]"),
    "seed_key": (str, "ppo.seed"),
    "baseline": (str | dict, "orm"),
}


@dataclass(frozen=True, eq=False)
class Cell:
    name: str | None
    label: str
    settings: Mapping[str, Any]  # what sets it apart from the other cells
    config: Config
    config_name: str  # of the file that its config starts from
    seeds: tuple[int, ...]
    baseline: str | None  # the label of the cell that it is compared with
    seed_key: str = "seed"  # the setting that its seeds vary
    source_run: Path | None = None  # the run folder that holds that file, if one does

    def seeded(self, seed: int) -> Config:
        if self.seed_key == "seed":
            return replace(self.config, seed=seed)
        return replace(self.config, ppo=replace(self.config.ppo, seed=seed))


def find_sweep(source: str) -> Path:
    """A file, or a packaged sweep by its name."""
    packaged = PACKAGED / "configs/sweeps"
    for path in (Path(source).expanduser(), packaged / f"{source}.yaml"):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in packaged.glob("*.yaml") if path.stem != "wandb"))
    raise InputError(f"There is no sweep file {source}. Give a YAML file, or one of: {names}.")


def read_cells(
    path: Path | None,
    overrides: Sequence[str] = (),
    config: str | None = None,
    seeds: Sequence[int] | None = None,
    folder: Path | None = None,
    quick: bool = False,
) -> list[Cell]:
    """Each of the file's `cells` at each point of its `grid`, less `exclude`. The arguments win over the file."""
    where = str(path or "The sweep")
    file = _read(path) if path else {}
    base = find_config(config) if config else find_config(file.get("config", "tiny"), beside=path)
    common, grid = _flat(file.get("settings", {})), _flat(file.get("grid", {}))
    listed = [_flat(entry) for entry in file.get("cells", [{}])]
    names = [None if (name := entry.pop("name", None)) is None else str(name) for entry in listed]
    common_baseline = file.get("baseline")
    baselines = _baselines(where, listed, names, None if isinstance(common_baseline, dict) else common_baseline)
    flags, seed_key = flag_names(overrides), file.get("seed_key", "seed")
    seeds = seeds or (None if seed_key in flags else file.get("seeds", [])[: _QUICK_SEEDS if quick else None])
    _check_size(where, grid, len(listed), seeds)

    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    varied = {key for settings in (*listed, *points) for key in _flat(settings)}
    _check_keys(where, varied | common.keys(), varied & {*flags, *(["config"] if config else [])}, seed_key)
    if both := sorted({key for entry in listed for key in entry} & _flat(points[0]).keys()):
        raise InputError(f"{where}: {both[0]} is set by both cells and grid. Remove it from one.")

    crossed = list(product(zip(names, baselines, listed, strict=True), map(_flat, points)))
    combinations = [common | entry | point | {"name": name} for (name, _, entry), point in crossed]
    kept = not_excluded(where, combinations, list(map(_flat, file.get("exclude", []))))
    cells, short, configs = [], _short_names(varied), Configs(overrides, folder)
    for (name, baseline, entry), point in compress(crossed, kept):
        given = entry | point
        try:
            settings = common | given
            source = str(settings.get("config", config or file.get("config", "tiny")))
            start = find_config(str(settings.pop("config")), beside=path) if "config" in settings else base
            loaded = configs.load(start, {key: _text(value) for key, value in settings.items()})
        except InputError as error:
            place = f"{where}, cell {_label(name, point if name else given, short)}" if given else where
            raise InputError(f"{place}: {str(error).removeprefix('On the command line: ')}") from error
        resolved = flatten(asdict(loaded))  # YAML reads 1e-5 as text
        given = {key: resolved.get(key, value) for key, value in given.items()}
        at_point = {key: given[key] for key in point}
        label = _label(name, at_point if name else given, short)
        against = baseline and _label(baseline, at_point, short)
        loaded, seeded = cut_down(loaded, flags) if quick else loaded, tuple(seeds or [resolved[seed_key] or 0])
        source_run = start.parent.resolve() if (start.parent / "stages").is_dir() else None
        cells.append(Cell(name, label, given, loaded, source, seeded, against, seed_key, source_run))
    if isinstance(common_baseline, dict):
        cells = _against_one(where, cells, compress(combinations, kept), _flat(common_baseline))
    if twice := _repeated(cell.label for cell in cells):
        raise InputError(f"{where} has the cell {twice} twice. Remove one, or give it another name.")
    _check_pairs(where, cells)
    return cells


def _read(path: Path) -> dict[str, Any]:
    file = read_settings(path)
    if "parameters" in file:
        raise InputError(f"{path} is a sweep file of wandb's. Start it with `wandb sweep {path}`.")
    for key, value in file.items():
        if key not in _KEYS:
            close = difflib.get_close_matches(str(key), _KEYS, n=1)
            advice = f"Did you mean {close[0]}?" if close else f"A sweep file has: {', '.join(_KEYS)}."
            raise InputError(f"{path}: unknown key {key}. {advice}")
        kind, example = _KEYS[key]
        is_valid = value in ("seed", "ppo.seed") if key == "seed_key" else isinstance(value, kind) and value != []
        if not is_valid or (key in ("cells", "exclude") and not all(isinstance(entry, dict) for entry in value)):
            raise InputError(f"{path}: {key} has the wrong form. Write it like `{key}: {example}`.")
    return file


def _baselines(
    where: str, listed: Sequence[dict[str, Any]], names: Sequence[str | None], default: str | None
) -> list[str | None]:
    """Take each entry's `baseline` out of it. The file's holds for those that name none and are no baseline."""
    named = [str(name) for name in (default, *(entry.get("baseline") for entry in listed)) if name is not None]
    for name in named:
        if name not in names:
            known = ", ".join(filter(None, names))
            advice = f"Choose from: {known}." if known else "Give one of `cells` that `name`."
            raise InputError(f"{where}: the baseline {name} is no cell's name. {advice}")
    baselines = []
    for entry, entry_name in zip(listed, names, strict=True):
        other = entry.pop("baseline", None if entry_name in named else default)
        baselines.append(None if other is None or str(other) == entry_name else str(other))
    return baselines


def _against_one(
    where: str, cells: list[Cell], combinations: Iterable[Mapping[str, Any]], values: Mapping[str, Any]
) -> list[Cell]:
    """The one cell that has these values becomes the baseline of all others that name none."""
    found = [cell for cell, combination in zip(cells, combinations, strict=True) if matches(combination, values)]
    if len(found) != 1:
        raise InputError(f"{where}: {len(found)} cells have {_text(values)}, which `baseline` names. Name just one.")
    return [cell if cell in found or cell.baseline else replace(cell, baseline=found[0].label) for cell in cells]


def _check_pairs(where: str, cells: Sequence[Cell]) -> None:
    labelled = {cell.label: cell for cell in cells}
    if lone := next((cell for cell in cells if cell.baseline and cell.baseline not in labelled), None):
        raise InputError(f"{where} excludes {lone.baseline}, the baseline of {lone.label}. Exclude both, or neither.")
    for cell, baseline in ((cell, labelled[cell.baseline]) for cell in cells if cell.baseline):
        if cell.seeds != baseline.seeds:
            raise InputError(f"{where}: {cell.label} and its baseline have different seeds. List `seeds` for both.")
        if cell.config.data != baseline.config.data:
            logger.warning(
                "The cell %r has other data settings than its baseline %r, so their accuracies may not compare. "
                "A cell can name a `baseline` of its own.",
                cell.label,
                baseline.label,
            )


def _check_size(where: str, grid: Mapping[str, Any], listed: int, seeds: Sequence[Any] | None) -> None:
    for key, values in grid.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{where}: the grid's {key} needs a list of values, such as [0, 0.5, 1].")
    if seeds and not all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds):
        raise InputError(f"{where}: seeds must be whole numbers from 0 to {2**32 - 1}, such as [0, 1, 2].")
    if twice := _repeated(map(str, seeds or ())):
        raise InputError(f"{where} has the seed {twice} twice, which would narrow the intervals. Remove one.")
    if (runs := prod(map(len, grid.values())) * listed * len(seeds or [0])) > MAX_RUNS:
        raise InputError(f"{where} asks for {runs:,} runs, and the most is {MAX_RUNS:,}. Split it up.")


def _check_keys(where: str, keys: set[str], overridden: set[str], seed_key: str) -> None:
    if seed_key in keys:
        raise InputError(f"{where} sets {seed_key}. List the seeds under `seeds`, so that their results are averaged.")
    reject_unknown(sorted(keys - {"config"}), f"{where}: unknown key ")
    if overridden:
        raise InputError(f"--{min(overridden)} would set all cells alike, and {where} varies it. Remove one of them.")


def _flat(settings: Mapping[Any, Any]) -> dict[str, Any]:
    return {key: value for key, value in flatten(settings).items() if value != {}}


def _short_names(keys: set[str]) -> dict[str, str]:
    """A key goes by its last part where no other key ends alike."""
    ends = {key: key.rpartition(".")[2] for key in keys}
    counts = Counter(ends.values())
    return {key: end if counts[end] == 1 else key for key, end in ends.items()}


def _label(name: str | None, settings: Mapping[str, Any], short: Mapping[str, str]) -> str:
    parts = [f"{short[key]}={_text(value)}" for key, value in settings.items()]
    return ", ".join([name, *parts] if name else parts) or "base"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)


def _repeated(values: Iterable[str]) -> str | None:
    return next((value for value, count in Counter(values).items() if count > 1), None)
