"""The `run` command, the command of each stage, `report` and `path`."""

from functools import partial
from pathlib import Path

from stepward.config import Config
from stepward.errors import UselessRewardError
from stepward.pipeline.runner import run_stages
from stepward.report.terminal import print_parts, print_results
from stepward.run import Run
from stepward.runtime.process import is_first_process
from stepward.runtime.signals import stop_on_signals
from stepward.stages import stages_for, stages_until
from stepward.utils.packaged import packaged_file
from stepward.utils.terminal import print_result


def run(config: Config, folder: Path, overwrite: bool, until: str, target: str | None, redo: str | None) -> None:
    names = chosen_stages(config, until, target)
    try:
        _run(config, folder, names, overwrite, redo=overwrite and names[-1] == redo)
    except UselessRewardError:
        if is_first_process():
            report(folder)
        raise
    if is_first_process():
        report(folder)


def chosen_stages(config: Config, until: str, target: str | None) -> list[str]:
    """By `--until` and `--for`. With both, the stages that the target needs, up to the other."""
    names = stages_until(config, until)
    chosen = [name for name in stages_for(config, target) if name in names] if target else names
    return chosen or stages_for(config, until)


def run_stage(stage: str, config: Config, folder: Path, overwrite: bool) -> None:
    _run(config, folder, [stage], overwrite, redo=overwrite)


def report(folder: Path) -> None:
    from stepward.report.html import write_report  # it imports matplotlib

    print_parts([f"The report is {write_report(folder)}"])


def path(name: str) -> None:
    print_result(packaged_file(name))


def _run(config: Config, folder: Path, names: list[str], overwrite: bool, redo: bool) -> None:
    with stop_on_signals():
        run_stages(Run(config, folder), names, overwrite, redo, partial(print_results, folder=folder))
    if is_first_process():
        print_parts([f"\nThe run is in {folder}; summary.json has all figures."])
