"""What each stage of a run folder was made from, so that a change is noticed and no work is lost to it."""

import json
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stepward.config.loading import flatten
from stepward.errors import InputError
from stepward.files import digest, write_json
from stepward.run import Run
from stepward.seeds import derive_seed
from stepward.stages import Stage, stages

# These change the memory that a stage takes or what it keeps, and not its result.
_INCIDENTAL = ("gradient_checkpointing", "max_tokens_per_pass", "save_total_limit", "num_sample_generations")


class Ledger:
    """The files in `stages/`. Each has a stage's settings and inputs, and once it is finished, its results."""

    def __init__(self, run: Run) -> None:
        self.run, self.stages = run, stages(run.config)
        self._problem_digests: dict[str, str] = {}

    def is_finished(self, stage: Stage) -> bool:
        return "results" in self._entry(stage) and (stage.output is None or self.has_work(stage))

    def has_work(self, stage: Stage) -> bool:
        """Whether there is something to lose: a result, a checkpoint on the way to one, or a user's own files."""
        if stage.output is None:
            return "results" in self._entry(stage)
        path = self.run.folder / stage.output
        return path.is_file() or any(path.rglob("*.safetensors" if self._entry(stage) else "*"))

    def change(self, stage: Stage) -> str | None:
        """In words, the first difference between what made a stage's work and what would make it now."""
        entry, now = self._entry(stage), self._origin(stage)
        if not entry:
            return f"{stage.output} was not written by this stage"
        for key in sorted(entry["settings"].keys() | now["settings"].keys()):
            # A setting that one side lacks came with another release, and is no change.
            is_free_form = key.startswith("format.chat_template_kwargs")
            was, has_become = entry["settings"].get(key), now["settings"].get(key)
            if was != has_become and (is_free_form or (key in entry["settings"] and key in now["settings"])):
                return f"{key} was {was!r} and is now {has_become!r}"
        changed = (name for name, value in now["inputs"].items() if entry["inputs"].get(name) != value)
        return next((f"{name} changed" for name in changed), None)

    def begin(self, stage: Stage, afresh: bool) -> None:
        if afresh and stage.output is not None:
            path = self.run.folder / stage.output
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)
        write_json(self.run.folder / "stages" / f"{stage.name}.json", self._origin(stage))
        self.write_summary()

    def finish(self, stage: Stage, results: dict[str, Any], seconds: float) -> None:
        entry = self._entry(stage) | {"results": results, "seconds": round(seconds, 1)}
        write_json(self.run.folder / "stages" / f"{stage.name}.json", entry)
        self.write_summary()

    def results(self, stage: Stage) -> dict[str, Any]:
        return dict(self._entry(stage).get("results", {}))

    def write_summary(self) -> None:
        """The results of all finished stages. `outdated` names those that other settings or inputs made."""
        summary: dict[str, Any] = {}
        finished = [stage for stage in self.stages.values() if self.is_finished(stage)]
        outdated: list[str] = []
        for stage in finished:
            summary |= self.results(stage)
            if self.change(stage) or set(stage.needs) & set(outdated):
                outdated.append(stage.name)
        summary["seconds"] = {stage.name: self._entry(stage)["seconds"] for stage in finished}
        write_json(self.run.folder / "summary.json", summary | {"outdated": outdated})

    def _origin(self, stage: Stage) -> dict[str, dict[str, Any]]:
        settings = {
            key: value
            for key, value in flatten(asdict(self.run.config)).items()
            if any(f"{key}.".startswith(f"{name}.") for name in stage.settings) and not key.endswith(_INCIDENTAL)
        }
        outputs = [self.stages[name].output or "" for name in stage.needs]
        inputs = {name: digest(self.run.folder / name) for name in outputs}
        folders = [Path(name) for key, name in settings.items() if key.endswith("model_name_or_path") and name]
        inputs |= {str(folder): digest(folder) for folder in folders if folder.is_dir()}
        inputs |= {f"the {split} problems": self._problem_digest(split) for split in stage.problems}
        return {"settings": json.loads(json.dumps(settings, default=str)), "inputs": inputs}

    def _problem_digest(self, split: str) -> str:
        if split not in self._problem_digests:
            problems = [(p.question, p.answer, p.solution) for p in getattr(self.run.problems, split)]
            self._problem_digests[split] = f"{derive_seed(json.dumps(problems)):x}"
        return self._problem_digests[split]

    def _entry(self, stage: Stage) -> dict[str, Any]:
        path = self.run.folder / "stages" / f"{stage.name}.json"
        try:
            return dict(json.loads(path.read_text(encoding="utf-8"))) if path.exists() else {}
        except ValueError as error:
            raise InputError(f"{path} is damaged ({error}). Delete it and pass --overwrite.") from error
