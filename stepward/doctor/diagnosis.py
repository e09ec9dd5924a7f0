"""All checks and trials of a config, in order. One that fails stops only those that depend on it."""

import logging
import shutil
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from logging.handlers import BufferingHandler
from pathlib import Path

from accelerate.utils import gather_object

from stepward.config import Config
from stepward.doctor.checks import CHECKS
from stepward.doctor.disk import check_disk, folder_size, is_writable, nearest_folder
from stepward.doctor.dummy_solutions import STEPS
from stepward.doctor.findings import Finding, Findings
from stepward.doctor.trial_runner import TrialRunner
from stepward.doctor.workload import Workload
from stepward.errors import InputError, MachineError
from stepward.memory.launches import current_launch
from stepward.memory.setup import Setup, planned_device
from stepward.memory.usage import GIB
from stepward.pipeline.preflight import check_launch, check_run
from stepward.run import Run
from stepward.runtime.devices import broadcast_from_main, distributed_state
from stepward.runtime.signals import asked_to_stop
from stepward.stages import Stage, stages
from stepward.utils.packaged import OUR_PACKAGES
from stepward.utils.resource_errors import is_full_disk

logger = logging.getLogger(__name__)

_ALL_TRIALS_NEED = ("data", "tokenizer", "verifier")
_READ_BY_TRIALS = ("train-prm", "train-orm", "ppo")  # for the other stages' output there are dummies
_NEARLY_FULL = 0.9
_TOKEN = "may-report"  # a file, which only one process can remove


def diagnose(run: Run, names: Sequence[str], show: Callable[[Findings], None]) -> Findings:
    """The findings on the named stages. One process of a launch calls `show`, before any may exit."""
    check_launch()
    state, launch, load = distributed_state(), current_launch(), Workload(run)
    setup = Setup(run.config, launch, planned_device(launch))
    findings = Findings(str(launch), "gpu" if setup.device.is_gpu else "cpu", setup.device.memory / GIB)
    for name, check in CHECKS.items():
        if (finding := _on_all_processes(partial(check, load))).message:
            findings.checks[name] = _without_repeat(finding, findings.checks)
            logger.info("doctor: %s: %s.", name, findings.checks[name].status)
    refusals = _refusals(run, names, findings)
    with _temporary_folder(run.folder) as folder:
        runner = TrialRunner(load, folder)
        for stage in map(stages(run.config).__getitem__, names):
            refusal = refusals.get(stage.name) or _skipped(findings, _needs(run.config, stage))
            findings.stages[stage.name] = refusal or _try(runner, stage, setup)
            if runner.fallbacks:
                findings.checks["fast path"] = Finding("warning", " ".join(dict.fromkeys(runner.fallbacks)))
            if not refusal and stage.name in findings.failed and launch.processes > 1:
                # The other processes may be waiting for this one in the middle of the stage, so none can go on.
                if _is_first_to_fail(folder):
                    ended = Finding("skipped", "A failed trial ends a launch of several processes.")
                    findings.stages |= {name: refusals.get(name, ended) for name in names[len(findings.stages) :]}
                    show(_with_disk(findings, runner))
                return findings
        _with_disk(findings, runner)
        if state.is_main_process:
            show(findings)
        state.wait_for_everyone()
    return findings


def _refusals(run: Run, names: Sequence[str], findings: Findings) -> dict[str, Finding]:
    """The stages that are not tried, because of the checks that `stepward run` makes before it starts."""
    if skipped := _skipped(findings, _ALL_TRIALS_NEED):
        return dict.fromkeys(names, skipped)
    refusals: dict[str, Finding] = {}
    if _on_all_processes(partial(check_run, run, names)).status == "failed":
        for name in names:
            if (finding := _on_all_processes(partial(check_run, run, [name]))).status == "failed":
                refusals[name] = _without_repeat(finding, findings.checks | refusals)
    return refusals


def _needs(config: Config, stage: Stage) -> list[str]:
    samples = "sampling.response_length" in stage.settings
    if stage.name == "label":
        samples = config.label.samples
    elif config.server.base_url is not None:
        samples = "server" in stage.settings
    return [*(["sampling"] if samples else []), *(need for need in stage.needs if need in _READ_BY_TRIALS)]


def _is_first_to_fail(folder: Path) -> bool:
    """The others wait to be stopped, since a launcher ends all processes when one exits."""
    try:
        (folder / _TOKEN).unlink()
    except FileNotFoundError:
        with suppress(KeyboardInterrupt):
            time.sleep(0 if asked_to_stop() else 60)
        return False
    return True


def _try(runner: TrialRunner, stage: Stage, setup: Setup) -> Finding:
    logger.info("doctor: trying %s.", stage.name)
    try:
        figures = runner.try_stage(stage, replace(setup, question_length=runner.load.question_length))
    except Exception as error:
        if is_full_disk(error):
            return Finding("failed", f"The disk of {runner.folder.parent} is full. Make room, or change --run_dir.")
        return Finding("failed", runner.with_real_names(_cause(error)))
    if figures["peak_gib"] * GIB > _NEARLY_FULL * setup.device.memory:
        return Finding("warning", "Its peak leaves under a tenth of the memory. `stepward plan` can lower it.", figures)
    return Finding("ok", figures=figures)


def _with_disk(findings: Findings, runner: TrialRunner) -> Findings:
    load, written = runner.load, {name: runner.written.get(name) for name in findings.stages}
    findings.checks["disk"] = _attempt(
        lambda: check_disk(load.run.folder, written, runner.downloads, reclaimed=folder_size(runner.folder))
    )
    if runner.written:
        findings.assumes = (
            f"The figures assume the longest prompts (up to {len(load.prompt(load.by_length[0]))} tokens), and that "
            f"every response runs to its limit ({load.run.config.longest_response} tokens) in {STEPS} steps. "
            "Shorter responses take less time. The hours count the models' work, and not downloads or verifiers."
        )
    return findings


def _without_repeat(finding: Finding, earlier: Mapping[str, Finding]) -> Finding:
    """A fault that has been named already only keeps this check from being made."""
    causes = [name for name, other in earlier.items() if other == finding and other.status == "failed"]
    return Finding("skipped", f"It needs {causes[0]}.") if causes else finding


def _skipped(findings: Findings, needs: Sequence[str]) -> Finding | None:
    found = findings.checks | findings.stages
    lacking = [name for name in needs if found[name].status in ("failed", "skipped")]
    return Finding("skipped", f"It needs {lacking[0]}.") if lacking else None


def _on_all_processes(check: Callable[[], str | None]) -> Finding:
    """Another machine may lack a file or a package. A check must not wait for the other processes."""
    found: list[Finding] = gather_object([_attempt(check)])
    return next((finding for finding in found if finding.status == "failed"), found[0])


def _attempt(check: Callable[[], str | None]) -> Finding:
    warnings, loggers = BufferingHandler(1000), list(map(logging.getLogger, OUR_PACKAGES))
    warnings.setLevel(logging.WARNING)
    for package_logger in loggers:
        package_logger.addHandler(warnings)
    try:
        message = check() or ""
    except Exception as error:
        return Finding("failed", _cause(error))
    finally:
        for package_logger in loggers:
            package_logger.removeHandler(warnings)
    warned = dict.fromkeys(record.getMessage() for record in warnings.buffer)
    return Finding("warning" if warned else "ok", " ".join([message, *warned]))


def _cause(error: Exception) -> str:
    if isinstance(error, InputError | MachineError | FloatingPointError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}. Its traceback is on standard error."


@contextmanager
def _temporary_folder(run_folder: Path) -> Iterator[Path]:
    """Beside the run folder, where all machines of a launch see it and where the run's own files would go."""

    def make() -> Path:
        beside = nearest_folder(run_folder.resolve().parent)
        folder = Path(tempfile.mkdtemp(prefix=".stepward-doctor-", dir=beside if is_writable(beside) else None))
        (folder / _TOKEN).touch()
        return folder

    folder = broadcast_from_main(make)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
