"""One trial of `wandb agent`: a single run, in this process, that shares its stages with the other trials."""

from pathlib import Path

from rl.monitoring.logs import send_update
from stepward.report.html.folder import Folder
from stepward.report.terminal import print_results
from stepward.runtime.signals import stop_on_signals
from stepward.sweep.cells import Cell
from stepward.sweep.graph import plan
from stepward.sweep.outcomes import POLICIES
from stepward.sweep.run_result import RunResult
from stepward.sweep.store import make
from stepward.training.tracking import wandb_run
from stepward.utils.metric_names import VALIDATION_ACCURACY, VALIDATION_PROOFS

_AT_BEST = {"validation/best_accuracy": VALIDATION_ACCURACY, "validation/best_valid_proofs": VALIDATION_PROOFS}


def run_trial(cell: Cell, folder: Path, overwrite: bool) -> None:
    with stop_on_signals():
        work = plan([cell], folder, overwrite)
        work.clear_stale()
        (run,) = work.runs
        # Open from the start, or wandb would take a trial that waits for a reward model to be lost.
        with wandb_run(run.config, folder, run.folder.name, cell=(cell.label, run.seed)) as tracker:
            made = [node.stage.name for node in work.pending if make(node)]
            run.assemble()
            outcome = RunResult.read(run.folder)
            if "ppo" not in made:  # an earlier trial had the same settings
                tracker.define_metric("*", step_metric="episode")
                for row in Folder(run.folder).updates:
                    send_update(tracker, row)
            results = outcome.summary["ppo"]
            best = {name: RunResult.read(run.folder, metric).validation for name, metric in _AT_BEST.items()}
            tracker.log(best | {"episode": results["episodes"]})
            tracker.summary.update({f"test/{when}": results[when]["accuracy"] for when in POLICIES})
    print_results(outcome.summary, run.folder)
