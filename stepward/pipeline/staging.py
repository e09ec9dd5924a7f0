"""Replacing a stage's result. The new one is made in a staging folder, and the old one stays until that is whole."""

from typing import Literal, get_args

from stepward.pipeline.manifest import Manifest
from stepward.stages import Stage
from stepward.utils.files import link, remove
from stepward.utils.written import written_files

Purpose = Literal["new", "longer"]  # a stage from its start, or PPO from the checkpoints of a finished run


def staged(manifest: Manifest, stage: Stage, purpose: Purpose) -> Manifest:
    """The manifest of a staging folder, which has an entry for that stage alone."""
    return Manifest(manifest.run.with_fields(staging=manifest.run.unfinished(f"{stage.name}-{purpose}")))


def attempts(manifest: Manifest, stage: Stage) -> list[Manifest]:
    """Those of a stage's staging folders that exist."""
    return [found for purpose in get_args(Purpose) if (found := staged(manifest, stage, purpose)).outputs.is_dir()]


def link_checkpoints(manifest: Manifest, longer: Manifest) -> None:
    """transformers writes final/ and base/ in place, and so would write through a link."""
    for file in written_files(manifest.outputs / "ppo"):
        name = file.relative_to(manifest.outputs)
        if not name.parts[1].startswith((".", "final", "base")):
            link(file, longer.outputs / name)


def swap(manifest: Manifest, stage: Stage) -> bool:
    """Put a staged result in place, if one is whole. After a stop in here, a second call ends the work."""
    for attempt in attempts(manifest, stage):
        if "results" in attempt.entry(stage):
            if stage.name == "warmup":
                _keep_base(manifest)
            manifest.adopt(stage, attempt)
            manifest.run.unfinished(stage.name).mkdir(exist_ok=True)  # until the summary and the cards are written
            drop(attempt, stage)
            return True
    return False


def drop(attempt: Manifest, stage: Stage) -> None:
    attempt.entry_path(stage).unlink(missing_ok=True)
    remove(attempt.outputs)


def _keep_base(manifest: Manifest) -> None:
    """An adapter that PPO trained on the SFT model is of no use without it, so that model becomes ppo/base."""
    ppo, read = manifest.outputs / "ppo", manifest.entry(manifest.stages["ppo"]).get("inputs", {})
    if "warmup" in read and any(ppo.glob("*/adapter_config.json")) and not (ppo / "base/config.json").exists():
        warmup = manifest.outputs / "warmup"
        for file in sorted(written_files(warmup), key=lambda file: file.name == "config.json"):  # it marks a whole one
            link(file, ppo / "base" / file.relative_to(warmup))
