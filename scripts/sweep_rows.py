"""A sweep in results/, as the rows of a sweep.json."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from scripts.result_files import RESULTS, arm_folder, runs, seed, summary, verdicts
from stepward.sweep.cells import find_sweep, read_cells
from stepward.sweep.matching import match
from stepward.sweep.outcomes import figures
from stepward.sweep.run_result import MEASURES, RunResult, Verdicts


def sweep_rows(name: str, against: str | None = None) -> list[dict[str, Any]]:
    """The arms in the order of the sweep's file, and then its controls."""
    baselines = {cell.label: cell.baseline for cell in read_cells(find_sweep(name)) if runs(name, cell.label)}
    controls = set((RESULTS / name).iterdir()) - {arm_folder(name, label) for label in baselines}
    baselines |= {folder.name.replace("_", " "): None for folder in sorted(controls)}
    results = {label: {seed(run): _result(run) for run in runs(name, label)} for label in baselines}
    rows = []
    for label, in_file in baselines.items():
        baseline = None if label == against else against or in_file
        matched = match(results[label], results[baseline]) if baseline else None
        found = figures(results[label], results[baseline] if baseline else None)
        rows.append({"label": label, "settings": {}, "baseline": baseline, "match": matched, **found})
    return rows


def _result(run: Path) -> RunResult:
    packed = verdicts(run) if (run / "verdicts.json").is_file() else {}
    names = {measure: measure.replace("valid_proofs.", "proof_") for measure in MEASURES}
    tests = {
        source: {measure: np.array(list(found[name])) == "1" for measure, name in names.items() if name in found}
        for source, found in zip([*list(packed)[:-1], None], packed.values(), strict=False)  # data.test stands last
    }
    if "ppo" in summary(run):
        result = RunResult.read(run)
    else:  # a control has verdicts alone
        more = {source: _means(found) for source, found in tests.items() if source}
        result = RunResult(
            {"ppo": _means(tests[None]) | {"more_tests": more, "alarms": [], "episodes": 0}}, None, "", ()
        )
    return replace(result, verdicts={source: Verdicts(len(found["after"]), found) for source, found in tests.items()})


def _means(found: dict[str, np.ndarray]) -> dict[str, Any]:
    """As summary.json has them."""
    means = {measure: float(column.mean()) for measure, column in found.items()}
    shared = {"count": len(found["after"]), "greedy": {"accuracy": means["greedy"]}}
    return {
        when: {"accuracy": means[when], "valid_proofs": means.get(f"valid_proofs.{when}")} | shared
        for when in ("before", "after", "last")
    }
