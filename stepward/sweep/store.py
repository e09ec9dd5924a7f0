"""The distinct stages of a sweep. Each is made once, in a run folder of its own, and linked wherever it is read."""

import json
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from stepward.config import Config
from stepward.data.splits import Splits
from stepward.pipeline.manifest import Manifest
from stepward.pipeline.runner import run_stages
from stepward.run import Run
from stepward.runtime.seeds import derive_seed
from stepward.stages import Stage, ppo_start

_splits: dict[str, Splits] = {}


class SweepRun(Run):
    """A run that shares its problems with all others of this process that have the same data."""

    @cached_property
    def problems(self) -> Splits:
        if (key := repr(self.config.data)) not in _splits:
            _splits[key] = super().problems
        return _splits[key]


@dataclass(frozen=True, eq=False)
class Node:
    """One stage with one set of settings and inputs."""

    stage: Stage
    config: Config  # of the first run that needs it; all others agree on what the stage reads
    folder: Path
    needs: tuple["Node", ...]
    cell: str  # the label of that first run's
    seed: int
    source_run: Path | None = None  # a run folder that may have made the stage already

    @property
    def owner(self) -> str:
        return f"{self.cell}, seed {self.seed}"

    @property
    def manifest(self) -> Manifest:
        return Manifest(SweepRun(self.config, self.folder))

    @property
    def log(self) -> Path:
        return self.folder / "log.txt"

    @cached_property
    def with_ancestors(self) -> tuple["Node", ...]:
        """The stages that it needs, directly or not, in topological order, and then itself."""
        return (*dict.fromkeys(earlier for need in self.needs for earlier in need.with_ancestors), self)


def make(node: Node) -> bool:
    """Run a stage whose needs are finished. False if it was finished: another process may be at work on it."""
    from stepward.runtime.resume_cache import start_cache_in  # it imports torch

    node.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(node.folder / ".claim"):
        manifest = node.manifest
        if manifest.is_finished(node.stage):
            return False
        adopt(manifest, node.with_ancestors[:-1])
        if source := _made_by_source_run(node):
            manifest.adopt(node.stage, source)
        with start_cache_in(_start_cache(node)) if node.stage.name == "ppo" else nullcontext():
            run_stages(manifest.run, [node.stage.name])
    return True


def _made_by_source_run(node: Node) -> Manifest | None:
    """The run whose config the sweep starts from, if it made this very stage from the same earlier ones."""
    if node.source_run is None or node.stage.name == "ppo":  # PPO's curves belong in the sweep's wandb group
        return None
    source = Manifest(SweepRun(node.config, node.source_run))
    is_current = source.is_finished(node.stage) and source.why_outdated(node.stage) is None
    return source if is_current and all(holds(source, need) for need in node.needs) else None


def _start_cache(node: Node) -> Path:
    """The sampler counts too, because a policy's answers are paired with those that it gives after training."""
    manifest = node.manifest
    made_from = [manifest.made_from(ppo_start(node.config)), str(manifest.run.dtype), node.config.sampling.backend]
    return node.folder.parents[1] / "starts" / f"{derive_seed(json.dumps(made_from, sort_keys=True)):x}"


def adopt(manifest: Manifest, nodes: Iterable[Node]) -> None:
    """Link into a folder those of the finished stages that it lacks."""
    for node in nodes:
        if not holds(manifest, node):
            manifest.adopt(node.stage, node.manifest)


def holds(manifest: Manifest, node: Node) -> bool:
    return manifest.is_finished(node.stage) and manifest.entry(node.stage) == node.manifest.entry(node.stage)
