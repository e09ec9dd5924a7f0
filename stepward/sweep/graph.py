"""Which stages a sweep's runs need, which of them are the same, and which are finished."""

import hashlib
import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from stepward.config import Config
from stepward.config.loading import save_config
from stepward.errors import InputError
from stepward.pipeline.fingerprints import implied_settings, input_fingerprints
from stepward.pipeline.manifest import Manifest
from stepward.pipeline.outputs import has_summary
from stepward.sweep.cells import Cell
from stepward.sweep.store import Node, SweepRun, adopt, holds

logger = logging.getLogger(__name__)

_IMPLIED = implied_settings()


@dataclass(frozen=True, eq=False)
class CellRun:
    """One seed of one cell: an ordinary run folder, filled from the store once all its stages are finished."""

    cell: Cell
    seed: int
    config: Config
    folder: Path
    nodes: tuple[Node, ...]

    @property
    def manifest(self) -> Manifest:
        return Manifest(SweepRun(self.config, self.folder))

    @property
    def ppo(self) -> Node:
        return next(node for node in self.nodes if node.stage.name == "ppo")

    def assemble(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / ".lock"):
            manifest, summary = self.manifest, self.folder / "summary.json"
            if has_summary(self.folder) and all(holds(manifest, node) for node in self.nodes):
                return
            summary.unlink(missing_ok=True)  # it is written last, and so tells that the folder is whole
            adopt(manifest, self.nodes)
            for node in self.nodes:
                if node.stage.name == "evaluate":
                    from stepward.pipeline.model_cards import write_cards  # it imports torch

                    write_cards(manifest, node.stage)
            save_config(self.config, self.folder / "config.yaml")
            manifest.write_summary()


@dataclass(frozen=True)
class SweepPlan:
    runs: tuple[CellRun, ...]
    pending: tuple[Node, ...]  # needs first
    stale: tuple[Node, ...]  # those of them that hold work which is out of date

    def clear_stale(self) -> None:
        for node in self.stale:
            node.manifest.discard(node.stage)


def plan(cells: Sequence[Cell], folder: Path, overwrite: bool) -> SweepPlan:
    """Check every cell, and find what is left to do. Nothing is written."""
    runs = _cell_runs(cells, folder)
    nodes = list(dict.fromkeys(node for run in runs for node in run.nodes))
    finished, stale = _stage_states(nodes)
    if not overwrite:
        _refuse_overwrite(runs, finished, stale)
    _check(runs, finished)
    return SweepPlan(tuple(runs), tuple(node for node in nodes if node not in finished), tuple(stale))


def _cell_runs(cells: Sequence[Cell], folder: Path) -> list[CellRun]:
    """The runs, ordered by seed and then by cell, so that a stopped sweep has results for every cell."""
    store: dict[str, Node] = {}
    turns = [(cell, cell.seeds[turn]) for turn in range(len(cells[0].seeds)) for cell in cells]
    graphs = [_nodes(cell, seed, folder / "store", store) for cell, seed in turns]
    # `evaluate` trains both reward models. A cell that reads neither gets it only where another cell pays for it.
    configs = ((graph, graph["ppo"].config) for graph in graphs)
    evaluated = {graph["evaluate"] for graph, config in configs if config.networks(config.reward.reward_models())}
    folders = {path.name.rpartition("_")[2]: path for path in sorted((folder / "cells").glob("*"))}
    runs = []
    firsts: dict[str, Cell] = {}
    for (cell, seed), graph in zip(turns, graphs, strict=True):
        key = _key(graph["ppo"].folder.name, graph["evaluate"].folder.name)
        name = re.sub(r"[^\w.=-]+", "_", cell.label, flags=re.ASCII)[:80].lstrip("_.=-") or "cell"
        wanted = {
            *graph["ppo"].with_ancestors,
            *(graph["evaluate"].with_ancestors if graph["evaluate"] in evaluated else ()),
        }
        nodes = tuple(node for node in graph.values() if node in wanted)
        place = folders.setdefault(key, folder / "cells" / f"{name}_seed={seed}_{key}")
        runs.append(CellRun(cell, seed, cell.seeded(seed), place, nodes))
        if (first := firsts.setdefault(key, cell)) is not cell and seed == cell.seeds[0]:
            logger.warning("The cells %r and %r differ in nothing that their stages read.", first.label, cell.label)
    return runs


def _nodes(cell: Cell, seed: int, folder: Path, store: dict[str, Node]) -> dict[str, Node]:
    """A run's stages up to `ppo`. One that has the key of a node in `store` is that node."""
    config = cell.seeded(seed)
    manifest = Manifest(SweepRun(config, folder))
    graph: dict[str, Node] = {}
    for stage in manifest.stages.values():
        if stage.name.startswith("select"):
            continue
        # Labels from a file need no SFT, but stored sweeps have it in their keys.
        settings, needs = manifest.settings(stage), tuple(graph[name] for name in stage.needs or {"warmup"} & {*graph})
        # Defaults are left out, so that a release with a new setting finds the stages of the one before.
        changed = {key: value for key, value in settings.items() if key not in _IMPLIED or value != _IMPLIED[key]}
        earlier = [need.folder.name for need in needs]
        # A store with manifests of format 1 names its stages by sampled fingerprints.
        for sampled in (True, False):
            inputs = list(input_fingerprints(manifest.run, stage, settings, sampled).values())
            if (folder / (name := f"{stage.name}-{_key(changed, inputs, earlier)}")).exists():
                break
        graph[stage.name] = store.setdefault(
            name, Node(stage, config, folder / name, needs, cell.label, seed, cell.source_run)
        )
    return graph


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]


def _stage_states(nodes: Sequence[Node]) -> tuple[set[Node], dict[Node, str]]:
    """The finished stages, and those whose work is out of date, with the reason."""
    finished: set[Node] = set()
    stale = {}
    for node in nodes:
        manifest = node.manifest
        if not (manifest.has_work(node.stage) or manifest.can_resume(node.stage)):
            continue
        remade = [need.stage.name for need in node.needs if need not in finished or not holds(manifest, need)]
        gone = f"the {remade[0]} stage that it read from is gone" if remade else None
        if change := manifest.damage(node.stage) or gone or manifest.why_outdated(node.stage):
            stale[node] = change
        elif manifest.is_finished(node.stage):
            finished.add(node)
    return finished, stale


def _refuse_overwrite(runs: Sequence[CellRun], finished: set[Node], stale: dict[Node, str]) -> None:
    losses = [(node.folder, node, change) for node, change in stale.items()]
    for run in runs:
        manifest = run.manifest
        held = [node for node in run.nodes if manifest.entry(node.stage) and manifest.has_work(node.stage)]
        foreign = [node for node in held if node not in finished or not holds(manifest, node)]
        losses += [(run.folder, node, manifest.damage(node.stage) or "it is not the sweep's") for node in foreign]
    if losses:
        folder, node, change = losses[0]
        raise InputError(
            f"{folder} holds work of the {node.stage.name} stage, but {change}. "
            "Pass --overwrite to replace it, or choose another --run_dir."
        )


def _check(runs: Sequence[CellRun], finished: set[Node]) -> None:
    """The checks that `stepward run` makes. They do not depend on the seed, so a cell's stage gets them once."""
    seen = set(finished)
    checked: set[tuple[Cell, str]] = set()
    for run in runs:
        names = [node.stage.name for node in run.nodes if node not in seen]
        seen.update(run.nodes)
        if names := [name for name in names if (run.cell, name) not in checked]:
            checked.update((run.cell, name) for name in names)
            from stepward.pipeline.preflight import check_run  # it imports torch, which a finished sweep does without

            try:
                check_run(run.manifest.run, names)
            except InputError as error:
                raise InputError(f"Cell {run.cell.label}: {error}") from error
