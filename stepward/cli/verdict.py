"""The `verdict` command."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path

from stepward.cli.run import report
from stepward.config import Config
from stepward.config.loading import save_config
from stepward.errors import UselessRewardError
from stepward.pipeline.manifest import Manifest
from stepward.pipeline.runner import run_folder_lock, run_stages
from stepward.report.terminal import print_results
from stepward.run import Run
from stepward.runtime.process import is_first_process
from stepward.runtime.signals import stop_on_signals
from stepward.stages import stages_for


def verdict(config: Config, folder: Path, overwrite: bool) -> None:
    from rl.stage import check, verdict_alone

    run, show, is_main = Run(config, folder), partial(print_results, folder=folder), is_first_process()
    check(run)
    with stop_on_signals():
        if earlier := stages_for(config, "ppo")[:-1]:
            run_stages(run, earlier, overwrite, show=show)
        with run_folder_lock(folder) if is_main else nullcontext():
            found = verdict_alone(run)
            if is_main:
                if not (folder / "config.yaml").exists():
                    save_config(config, folder / "config.yaml")
                Manifest(run).record_verdict(found)
                show({"verdict": found})
                report(folder)
    if found["result"] == "useless":
        raise UselessRewardError(found["claim"])
