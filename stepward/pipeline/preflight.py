"""Faults in the data and the models that can be found before any long work."""

import os
import pkgutil
from collections.abc import Collection
from dataclasses import asdict

from stepward.config.loading import flatten
from stepward.data.readers.files import local_path
from stepward.errors import InputError
from stepward.generation.generator import require_room_for_longest
from stepward.generation.vllm.checks import check_vllm
from stepward.models.loading import check_model, context_length, empty_model, load_architecture, load_tokenizer
from stepward.pipeline.fingerprints import NAMED_INPUTS
from stepward.pipeline.outputs import is_output
from stepward.run import Run
from stepward.runtime.devices import distributed_state
from stepward.runtime.gpu_checks import require_triton
from stepward.stages import stages

# The settings that name something to read, which no stage may replace.
_SOURCES = (*NAMED_INPUTS, "data.train", "data.more_train", "data.validation", "data.test", "data.more_tests")


def check_launch() -> None:
    if os.environ.get("ACCELERATE_USE_FSDP") == "true":
        raise InputError("FSDP is not supported. To shard the models, launch with --config_file launch/zero3.yaml.")


def check_run(run: Run, planned: Collection[str]) -> None:
    check_launch()
    _check_folder(run)
    if {"warmup", "ppo"} & set(planned) or (planned and run.config.sampling.backend == "vllm"):
        require_triton(distributed_state().device)
    table = stages(run.config)
    settings = {key for name in planned for key in table[name].settings}
    if "data.verifier" in settings:
        _ = run.verifier  # one that cannot be loaded is refused now
    if any(table[name].problems for name in planned):
        _check_problems(run, planned)
    for stage in table.values():
        if stage.name in planned and stage.check is not None:
            pkgutil.resolve_name(stage.check)(run)
    config, generator = run.config, run.config.model
    is_served = config.server.base_url is not None and "ppo" not in planned
    reads_generator = bool(settings & {"model", "model.model_name_or_path"}) and not is_served
    loads_generator = "warmup" in planned if config.warmup.source != "none" else reads_generator
    if generator.model_name_or_path is not None and loads_generator:
        check_model(generator, "model", generator)
        _check_prompts(run, generator.model_name_or_path)
    if config.sampling.backend == "vllm" and "sampling.temperature" in settings and not is_served:
        check_vllm(config.sampling, empty_model(generator, "model.model_name_or_path", generator.scratch).config)
    for section, model in {"prm": config.prm, "orm": config.orm}.items():
        start = model if model.model_name_or_path is not None or not loads_generator else generator
        if f"train-{section}" in planned and start.model_name_or_path is not None:
            check_model(model, section, start)
    _check_sources_survive(run, planned)


def _check_folder(run: Run) -> None:
    """A new run may start from a copy of another run's config.yaml, which names the libraries' versions."""
    config = run.folder / "config.yaml"
    is_run = (run.folder / "stages").is_dir() or (config.is_file() and b"\nversions:" in config.read_bytes())
    for path in (config, run.folder / "summary.json", run.folder / "report.html"):
        if path.exists() and not is_run:
            raise InputError(f"{path} is no file of a run, and a run would replace it. Choose another --run_dir.")


def _check_sources_survive(run: Run, planned: Collection[str]) -> None:
    table, settings, folder = stages(run.config), flatten(asdict(run.config)), run.folder.resolve()
    for key in (key for key in settings if key.endswith(_SOURCES)):
        for name in filter(None, settings[key] if isinstance(settings[key], list) else [settings[key]]):
            path = local_path(name).resolve()
            if any(is_output(folder, table[stage], path) for stage in planned):
                raise InputError(
                    f"{key} is in {path}, which this run would replace. Name a copy, or choose another --run_dir."
                )


def _check_problems(run: Run, planned: Collection[str]) -> None:
    config, train = run.config, run.problems.train
    if "warmup" in planned and config.warmup.source == "worked" and not any(p.solution for p in train):
        raise InputError(
            f'warmup.source is "worked", but {config.data.train} has no worked solutions. Set it to "own" '
            'or "none" with a pretrained model.model_name_or_path; --config small does so.'
        )
    if "warmup" in planned and config.warmup.source == "own":
        run.require_verdicts('warmup.source "own"')


def _check_prompts(run: Run, name: str) -> None:
    config = run.config
    tokenizer = load_tokenizer(name, config.model.model_revision)
    context = context_length(load_architecture(name, config.model.model_revision))
    require_room_for_longest(run.problems.all, tokenizer, config.format, config.longest_response, context)
