"""One call of `stepward sweep`, from checked cells to the report."""

import logging
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from stepward.pipeline.runner import run_folder_lock
from stepward.report.html import write_report
from stepward.report.terminal import print_parts
from stepward.report.terminal.sweep import show
from stepward.runtime.signals import stop_on_signals
from stepward.sweep.cells import Cell
from stepward.sweep.graph import plan
from stepward.sweep.pool import Placement, longest_first, run_nodes
from stepward.sweep.results import SweepResults
from stepward.sweep.store import Node
from stepward.utils.terminal import printable

logger = logging.getLogger(__name__)


def run_sweep(cells: Sequence[Cell], folder: Path, devices: str | None, workers: int | None, overwrite: bool) -> bool:
    """Make what is missing and show the results. False if a run failed."""
    work = plan(cells, folder, overwrite)
    places = _placements(work.pending, devices, workers)
    with run_folder_lock(folder), stop_on_signals():
        work.clear_stale()
        nodes = longest_first(work.pending, Counter(node for run in work.runs for node in run.nodes))
        counts = len(cells), len(work.runs), len(nodes), len(places)
        logger.info("sweep: cells %d, runs %d, stages to make %d, workers %d.", *counts)
        results = SweepResults(work.runs, nodes, folder)
        results.settle()
        try:
            results.write_tables()
            with closing(run_nodes(nodes, places, folder.resolve().name)) as endings:
                for number, ended in enumerate(endings, 1):
                    node = ended.node
                    state = f"finished in {ended.seconds:.0f} s" if ended.error is None else f"failed: {ended.error}"
                    logger.info("%s", printable(f"[{number}/{len(nodes)}] {node.stage.name} ({node.owner}): {state}"))
                    results.record(node, ended.error)
        finally:
            results.write_tables()
            results.write_curves()
        _print(results, write_report(folder))
    return not any(row["failed"] for row in results.rows)


def _placements(nodes: Sequence[Node], devices: str | None, workers: int | None) -> list[Placement]:
    if not nodes:
        return []
    from stepward.sweep.devices import choose_gpus, placements  # it imports torch

    leaves = set(nodes) - {need for node in nodes for need in node.needs}
    return placements(choose_gpus(devices), workers, most=len(leaves))


def _print(results: SweepResults, report: Path) -> None:
    files = f"\nThe sweep is in {results.folder}, with these tables in sweep.md and sweep.tex."
    print_parts([*show(results.rows), files, f"The report is {report}"])
    if any((results.folder / "wandb").glob("offline-run-*")):
        logger.info("wandb was offline. To upload: wandb login && wandb sync %s/wandb/offline-run-*", results.folder)
