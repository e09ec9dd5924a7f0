"""A sweep's results so far, which it writes to sweep.json, and as tables and a plot."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stepward.config.loading import flatten
from stepward.report.plots import draw
from stepward.report.sweep.curves import sweep_panels
from stepward.report.sweep.rows import is_judged_by_proofs, ranked
from stepward.report.sweep.tables import sweep_tables
from stepward.report.text_table import as_latex, as_markdown
from stepward.stages import ppo_verdict
from stepward.sweep.cells import Cell
from stepward.sweep.graph import CellRun
from stepward.sweep.matching import match
from stepward.sweep.outcomes import difference, figures
from stepward.sweep.run_result import RunResult
from stepward.sweep.spreadsheet import as_csv
from stepward.sweep.store import Node
from stepward.utils.files import write_json, write_text
from stepward.utils.metric_names import VALIDATION_ACCURACY, VALIDATION_PROOFS
from stepward.utils.stats import mean_or_none


class SweepResults:
    def __init__(self, runs: Sequence[CellRun], pending: Iterable[Node], folder: Path) -> None:
        self.folder, self._pending = folder, set(pending)
        self._open = list(runs)
        self._outcomes: dict[CellRun, RunResult] = {}
        self._failures: dict[CellRun, dict[str, Any]] = {}
        self._cells: dict[Cell, list[CellRun]] = {}
        for run in runs:
            self._cells.setdefault(run.cell, []).append(run)
        self._labelled = {cell.label: cell for cell in self._cells}
        self._settings = [flatten(asdict(cell.config)) | {"config": cell.config_name} for cell in self._cells]
        self._rows = {cell: self._row(cell) for cell in self._cells}

    @property
    def rows(self) -> list[dict[str, Any]]:
        best = self._labelled[ranked(self._rows.values())[0]["label"]]
        measure = "valid_proofs.after" if is_judged_by_proofs(self._rows.values()) else "after"
        return [
            row | {"from_best": None if cell is best else difference(self._by_seed(cell), self._by_seed(best), measure)}
            for cell, row in self._rows.items()
        ]

    def record(self, node: Node, error: str | None) -> None:
        if error is None:
            self._pending.remove(node)
        else:
            failure = {"stage": node.stage.name, "error": error, "log": self._relative(node.log)}
            verdict = node.manifest.results(ppo_verdict(node.config)).get("verdict", {})
            if verdict.get("result") == "useless" and node.config.ppo.stop_on_verdict:
                failure["stage"] = "verdict"
            self._failures |= {run: {"seed": run.seed, **failure} for run in self._open if node in run.nodes}
        if self.settle():
            self.write_tables()

    def settle(self) -> bool:
        """Fill the folders of the runs whose stages are all made. True if a row has changed."""
        ended = [run for run in self._open if run in self._failures or self._pending.isdisjoint(run.nodes)]
        for run in ended:
            if run not in self._failures:
                run.assemble()
                self._outcomes[run] = RunResult.read(run.folder)
            self._open.remove(run)
        reread = self._reread_by_accuracy()
        changed = {run.cell.label for run in [*ended, *reread]}
        self._rows |= {cell: self._row(cell) for cell in self._cells if changed & {cell.label, cell.baseline}}
        return bool(ended)

    def write_tables(self) -> None:
        write_json(self.folder / "sweep.json", rows := self.rows)
        write_text(self.folder / "sweep.csv", as_csv(rows, self._settings))
        tables = sweep_tables(rows)
        write_text(self.folder / "sweep.md", "\n".join(map(as_markdown, tables)))
        write_text(self.folder / "sweep.tex", "\n".join(map(as_latex, tables)))

    def write_curves(self) -> None:
        if panels := sweep_panels(self.rows):
            write_text(self.folder / "sweep.svg", draw(panels))
        else:
            (self.folder / "sweep.svg").unlink(missing_ok=True)  # an earlier sweep's

    def _reread_by_accuracy(self) -> list[CellRun]:
        """Unless all runs were chosen by valid proofs, all are compared by accuracy. Returns those read again."""
        if all(outcome.metric != VALIDATION_ACCURACY for outcome in self._outcomes.values()):
            return []
        reread = [run for run, outcome in self._outcomes.items() if outcome.metric == VALIDATION_PROOFS]
        self._outcomes |= {run: RunResult.read(run.folder, VALIDATION_ACCURACY) for run in reread}
        return reread

    def _row(self, cell: Cell) -> dict[str, Any]:
        runs, outcomes = self._cells[cell], self._by_seed(cell)
        done = [run for run in runs if run in self._outcomes]
        baseline = self._by_seed(self._labelled[cell.baseline]) if cell.baseline else None
        stages = runs[0].ppo.with_ancestors
        seconds = (self._outcomes[run].summary["seconds"] for run in done)
        return {
            "label": cell.label,
            "name": cell.name,
            "settings": dict(cell.settings),
            **figures(outcomes, baseline),
            "total_seconds": mean_or_none(sum(by_stage[node.stage.name] for node in stages) for by_stage in seconds),
            "shared_stages": [node.stage.name for node in stages[:-1] if all(node in run.nodes for run in runs)],
            "baseline": cell.baseline,
            "match": None if baseline is None else match(outcomes, baseline),
            "failed": [self._failures[run] for run in runs if run in self._failures],
            "pending": [run.seed for run in runs if run not in done and run not in self._failures],
            "runs": [self._relative(run.folder) for run in done],
        }

    def _by_seed(self, cell: Cell) -> dict[int, RunResult]:
        return {run.seed: self._outcomes[run] for run in self._cells[cell] if run in self._outcomes}

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()
