"""A run's or a sweep's files. Any may be missing or cut short, since a run may be at work or have been stopped."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from stepward.config.loading import flatten, read_settings
from stepward.errors import InputError

Row = dict[str, Any]

_SIGNS_OF_A_RUN = ("summary.json", "sweep.json", "stages", "solutions.jsonl", "labels.jsonl", "selection.jsonl")


@dataclass(frozen=True)
class Folder:
    path: Path
    damage: dict[str, str] = field(default_factory=dict)  # by file, what could not be read so far

    @classmethod
    def open(cls, path: Path) -> Self:
        if not any((path / name).exists() for name in (*_SIGNS_OF_A_RUN, "ppo/metrics.jsonl")):
            found = "holds no run and no sweep" if path.is_dir() else "is no folder"
            raise InputError(f"{path} {found}. Name a run's folder with --run_dir, or start one with `stepward run`.")
        return cls(path)

    @cached_property
    def summary(self) -> Row:
        return self.json("summary.json", dict)

    @cached_property
    def sweep(self) -> list[Row]:
        return self.json("sweep.json", list)

    @cached_property
    def updates(self) -> list[Row]:
        """With their timings, where the run has those."""
        timings = {row.get("update"): row for row in self.rows("ppo/timings.jsonl")}
        return [row | timings.get(row.get("update"), {}) for row in self.rows("ppo/metrics.jsonl")]

    @cached_property
    def settings(self) -> Row:
        """By their dotted keys, as they were saved: a setting of another release does no harm."""
        try:
            return flatten(read_settings(self.path / "config.yaml")) if self.has("config.yaml") else {}
        except InputError:
            self.damage["config.yaml"] = "it cannot be read"
            return {}

    @property
    def threshold(self) -> float:
        """The PRM's score from which a step counts as right."""
        found = ((self.summary.get(name) or {}).get("threshold") for name in ("prm", "train_prm"))
        return next((threshold for threshold in found if threshold is not None), 0.5)

    def has(self, name: str) -> bool:
        return (self.path / name).is_file()

    def json(self, name: str, kind: type) -> Any:
        """An empty `kind` for a file that is missing or damaged."""
        value = _parsed((self.path / name).read_bytes()) if self.has(name) else kind()
        if not isinstance(value, kind):
            self.damage[name] = "it cannot be read"
            return kind()
        return value

    def rows(self, name: str) -> Iterator[Row]:
        """One at a time, and past a broken line, which `read_rows` would refuse."""
        if not self.has(name):
            return
        broken = 0
        with (self.path / name).open("rb") as stream:
            for line in stream:
                if isinstance(row := _parsed(line), dict):
                    yield row
                elif line.strip():
                    broken += 1
                    self.damage[name] = f"{broken:,} of its lines cannot be read"


def _parsed(text: bytes) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
