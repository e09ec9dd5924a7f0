"""The `evaluate` stage. It only measures: each model keeps the threshold and the calibration that it came with."""

import gc
from typing import Any, cast

from rewards.evaluation.evaluator import Evaluation, Evaluator
from rewards.evaluation.probe import DonorStep, read_foreign_steps
from rewards.label_splits import Labelled, fingerprints, read_split_labels
from rewards.loading import check_trained, load_orm, load_prm
from rewards.models import PRM
from stepward.data.readers import read_labels
from stepward.run import Run
from stepward.runtime.devices import distributed_state
from stepward.utils.files import write_json


def check(run: Run) -> None:
    _read_sources(run)
    check_trained(run)


def evaluate(run: Run) -> dict[str, Any]:
    """Each model's figures on the held-out problems, if the run has labels, and on each of evaluate.files."""
    has_labels, (files, foreign) = "label" not in run.unread, _read_sources(run)
    learned, held_out = read_split_labels(run) if has_labels else ([], [])
    results: dict[str, Any] = {}
    curves = {}
    for kind in (kind for kind in run.config.networks(run.config.evaluate.models) if f"train-{kind}" not in run.unread):
        model = cast(PRM, load_prm(run)) if kind == "prm" else load_orm(run)
        # The run's own labels stand in for the list of problems that a model of format 1 lacks.
        seen = model.seen if getattr(run.config, kind).trained else model.seen or fingerprints(learned)
        evaluator = Evaluator(model, seen, foreign, run.config.evaluate.probe_limit, run.seed("evaluate"))
        on_held_out = evaluator(held_out, f"evaluate: {kind}") if has_labels else Evaluation({}, {})
        others = {name: evaluator(labels, f"evaluate: {kind} on {name}").figures for name, labels in files.items()}
        results[kind], curves[kind] = on_held_out.figures | {"files": others}, on_held_out.curves
        del model, evaluator  # one model at a time
        gc.collect()
    if distributed_state().is_main_process:
        write_json(run.output("evaluation.json"), curves)
    return results


def _read_sources(run: Run) -> tuple[dict[str, Labelled], list[DonorStep]]:
    config = run.config.evaluate
    foreign = read_foreign_steps(config.foreign_steps) if config.foreign_steps else []
    return {name: read_labels(name) for name in config.files}, foreign
