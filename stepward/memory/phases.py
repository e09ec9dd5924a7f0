"""The phases of each stage in which its memory may peak. Every response is taken to reach its length limit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import ceil

from stepward.memory.placement import autocast_copies, gathered_weights, inference_weights, loaded_weights, model_states
from stepward.memory.ppo import ppo_phases
from stepward.memory.setup import Setup
from stepward.memory.shapes import Shape
from stepward.memory.usage import GIB, Usage
from stepward.memory.work import (
    Phases,
    chunk_of_logits,
    generator_weights,
    loading,
    sampling,
    scoring,
    supervised,
    vllm_engine,
)

_PYTHON = 0.6 * GIB  # the interpreter with torch, transformers and the other libraries
_PYTHON_WITH_CUDA = 0.75 * GIB
_CUDA = 1.5 * GIB  # an allowance for CUDA's context, NCCL, and what torch's allocator cannot reuse


def phases(setup: Setup, stage: str) -> dict[str, Usage]:
    overhead = Usage(overhead=_CUDA, main=_PYTHON_WITH_CUDA) if setup.device.is_gpu else Usage(overhead=_PYTHON)
    return {name: usage + overhead for name, usage in _STAGES[stage](setup)} or {"running": overhead}


def peak(setup: Setup, stage: str) -> tuple[str, Usage]:
    """The phase in which the device's memory peaks. Its `main` is the highest of all phases."""
    found = phases(setup, stage)
    name = max(found, key=lambda name: found[name].total)
    return name, replace(found[name], main=max(usage.main for usage in found.values()))


def _warmup(setup: Setup) -> Phases:
    config, shape, length = setup.config, setup.generator(), setup.prefix_length + setup.solution_length
    if config.model.model_name_or_path is None:
        shape = shape.merged()  # random weights get no adapter
    if config.warmup.source == "own":
        held = loaded_weights(setup, shape) + vllm_engine(setup, shape)
        yield "sampling", sampling(setup, shape.merged(), held, samples=config.warmup.num_samples)
    yield from supervised(setup, shape, config.warmup, length, chunk_of_logits(setup, shape, length))


def _generate(setup: Setup) -> Phases:
    config = setup.config
    problems = min(filter(None, [config.generate.num_problems, config.data.train_limit]), default=None)
    responses = problems and ceil(problems / setup.launch.processes) * config.generate.num_samples
    if shape := _local_generator(setup):
        held = loading(setup, generator_weights(setup, shape))
        yield "sampling", sampling(setup, shape, held, responses=responses, samples=config.generate.num_samples)


def _label(setup: Setup) -> Phases:
    labellers, held = setup.config.label.labellers(), Usage()
    if setup.config.label.samples and (shape := _local_generator(setup)):
        held = generator_weights(setup, shape)
        yield "sampling", sampling(setup, shape, loading(setup, held))
    if "teacher" in labellers:
        yield from _teacher(setup, held)


def _reward_model(kind: str, setup: Setup) -> Phases:
    shape, settings = setup.reward_model(kind), getattr(setup.config, kind)
    together = setup.config.generate.num_samples if settings.batch_by_problem else 1
    yield from supervised(setup, shape, settings, together * setup.solution_length)
    if settings.validation_share:
        best = Usage(weights=shape.trainable * 4).offloaded(setup.device.is_gpu)
        held = model_states(setup, shape) + gathered_weights(setup, shape) + autocast_copies(setup, shape) + best
        yield "validating", held + scoring(setup, [shape], setup.solution_length)


def _evaluate(setup: Setup) -> Phases:
    if shapes := [setup.reward_model(kind) for kind in setup.config.networks(setup.config.evaluate.models)]:
        largest = max(shapes, key=lambda shape: shape.weights)  # one model at a time
        yield (
            "scoring",
            loading(setup, inference_weights(setup, largest)) + scoring(setup, shapes, setup.solution_length),
        )


def _select(setup: Setup, is_after_ppo: bool = False) -> Phases:
    select = setup.config.select
    if is_after_ppo:
        shape: Shape | None = setup.generator().merged().tuned()
    else:
        shape = setup.named(select.generator, "select.generator") if select.generator else _local_generator(setup)
    scorers = [setup.reward_model(kind) for kind in setup.config.networks(select.reward_models())]
    generator = generator_weights(setup, shape) if shape else Usage()
    held = loading(setup, generator, *(inference_weights(setup, model) for model in scorers))
    if shape:
        yield "sampling", sampling(setup, shape, held)
    yield "scoring", held + scoring(setup, scorers, setup.solution_length)
    yield from _teacher(setup, Usage())


def _local_generator(setup: Setup) -> Shape | None:
    if setup.config.server.base_url:
        return None
    shape = setup.generator().merged()
    return shape if setup.config.warmup.source == "none" else shape.tuned()


def _teacher(setup: Setup, held: Usage) -> Phases:
    if setup.config.teacher.model_name_or_path:
        shape = setup.teacher()
        yield (
            "teaching",
            held + loading(setup, inference_weights(setup, shape)) + scoring(setup, [shape], setup.solution_length),
        )


_STAGES: dict[str, Callable[[Setup], Phases]] = {
    "warmup": _warmup,
    "generate": _generate,
    "label": _label,
    "train-prm": partial(_reward_model, "prm"),
    "train-orm": partial(_reward_model, "orm"),
    "evaluate": _evaluate,
    "select": _select,
    "ppo": ppo_phases,
    "select-ppo": partial(_select, is_after_ppo=True),
}
