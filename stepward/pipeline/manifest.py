"""The manifest of a run folder: what each stage was made from, and so whether it is out of date (stale).

`stepward/stages.py` says which settings and inputs a stage depends on, and `fingerprints.py` fingerprints them.
"""

import json
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from stepward.errors import InputError
from stepward.pipeline.fingerprints import (
    LATER_INPUTS,
    changed_setting,
    code_fingerprint,
    fingerprinted_settings,
    input_fingerprints,
)
from stepward.pipeline.outputs import find_damage, output_name, output_paths, output_sizes
from stepward.run import Run
from stepward.stages import Stage, all_stages, ppo_verdict, stages
from stepward.utils.files import BASE_DIGEST, digest, flush, has_digest, link, remove, write_json, write_text
from stepward.utils.written import remove_written, written_files

# Manifests without a format, which is format 1, sampled large files for their fingerprints and recorded no sizes.
_FORMAT = 2


class Manifest:
    """The files in `stages/`. Each has a stage's settings, its inputs' fingerprints, and once it ends, its results."""

    def __init__(self, run: Run) -> None:
        self.run, self.stages = run, stages(run.config)
        self.outputs = run.staging or run.folder
        needs = tuple(name for name in self.stages["evaluate"].needs if name not in run.unread)
        self.stages["evaluate"] = replace(self.stages["evaluate"], needs=needs)

    def is_finished(self, stage: Stage) -> bool:
        return "results" in self.entry(stage) and self.damage(stage) is None

    def damage(self, stage: Stage) -> str | None:
        """In words, a file of a stage that had finished which is now missing or cut short."""
        entry = self.entry(stage)
        return find_damage(self.outputs, stage, entry.get("files", {})) if "results" in entry else None

    def can_repair(self, stage: Stage) -> bool:
        """Whether a damaged stage can be finished again from a checkpoint. Only PPO keeps its checkpoints."""
        has_checkpoint = stage.name == "ppo" and any(self.outputs.glob("ppo/checkpoint-*/trainer_state.json"))
        damage = self.damage(stage) if has_checkpoint else None
        # These are written during an update, and no checkpoint holds them.
        is_lost = damage is None or "credit.json" in damage or "tree.json" in damage
        return not is_lost and self.why_outdated(stage) is None

    def has_work(self, stage: Stage) -> bool:
        """Whether there is something to lose: a result, a checkpoint on the way to one, or a user's own files."""
        entry = self.entry(stage)
        if not entry:
            return any(path.is_file() or any(path.rglob("*")) for path in output_paths(self.outputs, stage))
        path = self.outputs / (stage.output or stage.extras[0])
        if "results" in entry:  # a user who has deleted all of the output wants it made again
            return path.exists()
        # ppo/base is a copy of the starting model, and no progress.
        return any(file.suffix == ".safetensors" and file.parent.name != "base" for file in written_files(path))

    def can_resume(self, stage: Stage) -> bool:
        """Whether the stage was stopped, and has a resume cache or a checkpoint to go on from."""
        return bool(self.entry(stage)) and any(self.run.unfinished(stage.name).glob("[!.]*"))

    def as_made(self, stage: Stage) -> Stage:
        """The stage with the needs that its work has read. Only `evaluate` can do without some, and add them later."""
        if stage.name != "evaluate" or not (entry := self.entry(stage)):
            return stage
        return replace(stage, needs=tuple(n for n in stage.needs if output_name(self.stages[n]) in entry["inputs"]))

    def why_outdated(self, stage: Stage, ignoring: str | None = None) -> str | None:
        """In words, the first difference between what made a stage's work and what would make it now."""
        entry = self.entry(stage)
        if not entry:
            found = next((path.name for path in output_paths(self.outputs, stage) if path.exists()), "its output")
            return f"{found} was not written by this stage"
        for other in all_stages(self.run.config).values():
            if other.skipped and output_name(other) in entry["inputs"]:
                return f"it read from the {other.name} stage, which this config skips"
        settings = {key: value for key, value in self.settings(stage).items() if key != ignoring}
        if setting := changed_setting(entry["settings"], settings):
            return setting
        read, sampled = entry["inputs"], "format_version" not in entry
        for name in (output_name(self.stages[need]) for need in self.as_made(stage).needs):
            if not has_digest(self.run.folder / name, read.get(name), sampled):
                return f"{name} changed"
        inputs = self._given_inputs(stage, sampled)
        compared = [name for name in inputs if name in read or name not in LATER_INPUTS]
        return next((f"{name} changed" for name in compared if read.get(name) != inputs[name]), None)

    def outdated(self) -> list[str]:
        """The finished stages that other settings or inputs made."""
        names: list[str] = []
        for stage in filter(self.is_finished, self.stages.values()):
            if self.why_outdated(stage) or set(self.as_made(stage).needs) & set(names):
                names.append(stage.name)
        return names

    def begin(self, stage: Stage, afresh: bool) -> None:
        if afresh:
            self.discard(stage)
        if "results" not in self.entry(stage):  # a repair that fails must not cost the results
            write_json(self.entry_path(stage), self.made_from(stage))
        self.run.unfinished(stage.name).mkdir(parents=True, exist_ok=True)

    def made_from(self, stage: Stage) -> dict[str, Any]:
        """The entry of a stage that starts now."""
        read = (output_name(self.stages[need]) for need in stage.needs)
        inputs = {name: digest(self.run.folder / name, only_written=True) for name in read} | self._given_inputs(stage)
        return {"format_version": _FORMAT, "settings": self.settings(stage), "inputs": inputs}

    def write_entry(self, stage: Stage, entry: dict[str, Any]) -> None:
        write_json(self.entry_path(stage), entry)

    def finish(self, stage: Stage, results: dict[str, Any], seconds: float) -> None:
        if stage.name == "ppo" and "warmup" in stage.needs and self.run.config.model.use_peft:
            write_text(self.outputs / "ppo/final" / BASE_DIGEST, self.entry(stage)["inputs"]["warmup"])
        for path in output_paths(self.outputs, stage):
            flush(path)
        outcome = {"results": results, "seconds": round(seconds, 1), "files": output_sizes(self.outputs, stage)}
        write_json(self.entry_path(stage), self.entry(stage) | outcome)

    def clear_resume_cache(self, stage: Stage) -> None:
        """Remove what a stage saved in order to resume."""
        remove(folder := self.run.unfinished(stage.name))
        with suppress(OSError):  # another stage has work there
            folder.parent.rmdir()

    def discard(self, stage: Stage) -> None:
        """The entry goes before the output, so that what a stop leaves behind is never taken for whole."""
        self.entry_path(stage).unlink(missing_ok=True)
        for path in output_paths(self.outputs, stage):
            remove_written(path)
        self.clear_resume_cache(stage)

    def adopt(self, stage: Stage, source: "Manifest") -> None:
        """Take a finished stage from another folder. Replacing it in either one leaves the other as it is."""
        self.discard(stage)
        for path in filter(Path.exists, output_paths(source.outputs, stage)):
            link(path, self.outputs / path.name)
        self.write_entry(stage, source.entry(stage))

    def results(self, stage: Stage) -> dict[str, Any]:
        return dict(self.entry(stage).get("results", {}))

    def record_verdict(self, verdict: dict[str, Any]) -> None:
        """The summary has it while it is up to date, unless a finished PPO has one of its own."""
        stage = ppo_verdict(self.run.config)
        self.write_entry(stage, self.made_from(stage) | {"results": {"verdict": verdict}})
        self.write_summary()

    def write_summary(self) -> None:
        """The results of all finished stages, with the names of those that are outdated."""
        entries = {stage.name: self.entry(stage) for stage in self.stages.values() if self.is_finished(stage)}
        summary = {key: value for entry in entries.values() for key, value in entry["results"].items()}
        if "verdict" not in summary and not self.why_outdated(verdict := ppo_verdict(self.run.config)):
            summary |= self.results(verdict)
        seconds = {name: entry["seconds"] for name, entry in entries.items()}
        write_json(self.run.folder / "summary.json", summary | {"seconds": seconds, "outdated": self.outdated()})

    def settings(self, stage: Stage) -> dict[str, Any]:
        """The settings that a stage's result depends on, as they are now."""
        prefixes = tuple(f"{name}." for name in stage.settings)
        return {key: value for key, value in self._settings.items() if f"{key}.".startswith(prefixes)}

    def entry(self, stage: Stage) -> dict[str, Any]:
        path = self.entry_path(stage)
        if not path.exists():
            return {}
        try:
            entry = dict(json.loads(path.read_text(encoding="utf-8")))
            return entry | {part: dict(entry[part]) for part in ("settings", "inputs")}
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it and pass --overwrite.") from error

    def entry_path(self, stage: Stage) -> Path:
        return self.outputs / ("entry.json" if self.run.staging else f"stages/{stage.name}.json")

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return fingerprinted_settings(self.run.config)

    def _given_inputs(self, stage: Stage, sampled: bool = False) -> dict[str, str]:
        """Fingerprints of the inputs that no stage makes."""
        settings = self.settings(stage)
        return input_fingerprints(self.run, stage, settings, sampled) | code_fingerprint(settings)
