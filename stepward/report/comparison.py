"""Runs side by side: the settings that differ, the results, and each run's paired difference from the first."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from os.path import commonpath
from pathlib import Path
from typing import Any

from stepward.config import Config
from stepward.config.loading import earlier_defaults, flatten
from stepward.errors import InputError
from stepward.report.html.folder import Folder, Row
from stepward.utils.privacy import without_private
from stepward.utils.stats import paired_difference

Verdicts = dict[tuple[Any, ...], Row]  # for each test problem, whether each policy got it right


@dataclass(frozen=True)
class ComparedRun:
    name: str
    folder: Folder

    @property
    def ppo(self) -> Row:
        return self.folder.summary.get("ppo") or {}

    @cached_property
    def manifest(self) -> Row:
        return self.folder.json("stages/ppo.json", dict)

    @property
    def test_digest(self) -> str | None:
        return self.manifest.get("inputs", {}).get("the test problems")

    @cached_property
    def settings(self) -> Row:
        """A key that an earlier release lacked has the value that stands for it. PPO's are those that it ran with."""
        implied = flatten(asdict(Config())) | earlier_defaults()
        stored = implied | self.folder.settings | self.manifest.get("settings", {})
        return without_private({key: value for key, value in stored.items() if value != {}})

    @cached_property
    def verdicts(self) -> Verdicts:
        """A run from before there was a verdicts.jsonl has those of its examples, the first test problems."""
        rows = list(self.folder.rows("ppo/verdicts.jsonl")) or [
            row | {when: row[when].get("is_correct") for when in ("before", "after")}
            for row in self.folder.rows("ppo/examples.jsonl")
        ]
        found, seen = {}, Counter[tuple[Any, ...]]()
        for row in rows if self.ppo else ():
            seen[problem := (row.get("question"), row.get("gold"))] += 1
            found[*problem, seen[problem]] = row
        return found

    @cached_property
    def validation_curve(self) -> dict[int, float]:
        """The accuracy by episode."""
        updates = self.folder.updates
        start = {0: updates[0]["validation/start"]} if updates and "validation/start" in updates[0] else {}
        return start | {row["episode"]: row["validation/accuracy"] for row in updates if "validation/accuracy" in row}


@dataclass(frozen=True)
class Comparison:
    runs: tuple[ComparedRun, ...]

    @classmethod
    def of(cls, paths: Sequence[Path]) -> "Comparison":
        places = [path.resolve() for path in paths]
        if len(set(places)) < max(2, len(places)):
            raise InputError("Name two or more different run folders, as in `stepward compare runs/a runs/b`.")
        for path in paths:
            if not (path / "config.yaml").is_file():
                where = " A sweep keeps its runs in cells/." if (path / "sweep.json").is_file() else ""
                raise InputError(f"{path} is no run folder. Name one that has a config.yaml.{where}")
        names = [place.name for place in places]
        if len(set(names)) < len(names):
            names = [place.relative_to(commonpath(places)).as_posix() for place in places]
        return cls(tuple(map(ComparedRun, names, map(Folder, paths))))

    @property
    def settings(self) -> dict[str, list[str]]:
        """Each run's value of each setting in which any two differ."""
        keys = dict.fromkeys(key for run in self.runs for key in run.settings)
        values = {key: [run.settings.get(key) for run in self.runs] for key in keys}
        return {key: list(map(_text, row)) for key, row in values.items() if any(value != row[0] for value in row)}

    def difference(self, run: ComparedRun, policy: str) -> Row:
        """How much more often a policy of the run is right than the first run's, on the problems that both have."""
        first = self.runs[0].verdicts
        pairs = [(row.get(policy), first[key].get(policy)) for key, row in run.verdicts.items() if key in first]
        known: list[tuple[Any, Any]] = [pair for pair in pairs if None not in pair]
        return paired_difference([pair[0] for pair in known], [pair[1] for pair in known]) | {"count": len(known)}

    def cautions(self) -> Iterator[str]:
        first = self.runs[0]
        for run in self.runs:
            if not run.ppo:
                yield f"{run.name} has not finished PPO."
            elif run is not first and first.ppo:
                yield from self._on_pairing(run, first)
            if outdated := run.folder.summary.get("outdated"):
                yield f"In {run.name}, these stages are out of date: {', '.join(outdated)}."
            if alarms := run.ppo.get("alarms"):
                yield f"{run.name} raised alarms: {', '.join(alarms)}."
            for file, fault in run.folder.damage.items():
                yield f"In {run.name}, {file} is damaged or still being written: {fault}."

    def _on_pairing(self, run: ComparedRun, first: ComparedRun) -> Iterator[str]:
        paired, count = self.difference(run, "after")["count"], run.ppo["after"]["count"]
        if run.test_digest != first.test_digest:
            shared = f"The paired difference is on the {paired} that both have." if paired else "None could be paired."
            yield (
                f"The test problems of {run.name} differ from those of {first.name}, so their accuracies do not "
                f"compare. {shared} `stepward eval` can test both on one file."
            )
        elif paired < count:
            yield (
                f"The paired difference of {run.name} is on {paired} of the {count} test problems, because an earlier "
                "release stored one of the runs, and kept only those verdicts."
            )


def _text(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and value == value.strip() != ""
    return value if is_plain else json.dumps(value, ensure_ascii=False, default=str)
