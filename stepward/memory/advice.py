"""Changes that make stages fit, found by planning again with each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from stepward.config import Config
from stepward.config.loading import with_settings
from stepward.memory.launches import Launch
from stepward.memory.phases import peak, phases
from stepward.memory.setup import Setup
from stepward.memory.usage import PARTS, gib

Settings = dict[str, Any]  # by dotted key

_MIN_ROWS, _MIN_TOKENS = 4, 256
_TOLERANCE = 1.02  # a setting is left out if without it the excess is only this much larger
# The fastest first: each moves more between the processes than the one before it.
_LAUNCHES = {
    "ddp": Launch(),
    "zero2": Launch(zero_stage=2),
    "zero3": Launch(zero_stage=3),
    "zero3_offload": Launch(zero_stage=3, offloads_optimiser=True, offloads_weights=True),
}
# The last resorts, in order: they change what is learned.
_CHANGING_RESULTS: Settings = {"ppo.separate_critic": False, "precision": "bfloat16"} | {
    f"{section}.use_peft": True for section in ("model", "prm", "orm")
}


@dataclass(frozen=True)
class Change:
    """A way to need less memory, and the peak that is then planned."""

    settings: Settings
    launch: str | None  # the name of a packaged launch file
    processes: int
    peak: float
    is_enough: bool

    def __str__(self) -> str:
        parts = []
        if self.launch:
            parts.append(f"launch with --config_file launch/{self.launch}.yaml --num_processes {self.processes}")
        if self.settings:
            parts.append("add " + " ".join(f"--{key} {str(value).lower()}" for key, value in self.settings.items()))
        alters = self.settings.keys() & _CHANGING_RESULTS.keys()
        return f"{', and '.join(parts)} ({gib(self.peak)} GiB{'; this changes the results' if alters else ''})"


def changes(setup: Setup, stages: Sequence[str], limit: float) -> list[Change]:
    """Ways to keep the stages within `limit`, and where they are not enough, those that come closest."""

    def change(name: str | None, launch: Launch, may_set: bool) -> Change:
        changed = replace(setup, launch=launch)
        settings = _settings(changed, stages, limit) if may_set else {}
        changed = replace(changed, config=with_settings(setup.config, settings))
        return Change(settings, name, launch.processes, _peak(changed, stages), not _excess(changed, stages, limit))

    now = setup.launch
    # On a CPU, more processes would only share the same memory.
    counts = [now.processes, *(count for count in (2, 4, 8) if setup.device.is_gpu and count > now.processes)]
    others = [(name, launch) for count in counts for name, launch in _launches(setup, count) if launch != now]
    tried = [change(None, setup.launch, True), *(change(*other, False) for other in others)]
    if not any(option.is_enough for option in tried):
        tried += [change(*other, True) for other in others]
    fewest_processes: dict[str | None, Change] = {}
    for option in tried:
        if option.is_enough:
            fewest_processes.setdefault(option.launch, option)
    options = list(fewest_processes.values()) or [min(tried, key=lambda option: option.peak)]
    if tried[0] not in options and tried[0].peak * _TOLERANCE < _peak(setup, stages):
        options.append(tried[0])
    return [option for option in options if option.settings or option.launch]


def fastest_launch(setup: Setup, stages: Sequence[str]) -> str | None:
    """Of the launch files with as many processes, the first under which the stages fit as they are set."""
    launches, limit = _launches(setup, setup.launch.processes), setup.device.memory
    return next((name for name, launch in launches if not _excess(replace(setup, launch=launch), stages, limit)), None)


def describe_changes(options: Sequence[Change]) -> str:
    enough, others = ([f"  {option}" for option in options if option.is_enough == wanted] for wanted in (True, False))
    if enough:
        lines = ["Any one of these is enough:" if enough[1:] else "This is enough:", *enough]
    else:
        lines = ["No setting or launch is enough. Choose smaller models, shorter responses or a larger device."]
    return "\n".join([*lines, *(["Less, but not enough:", *others] if others else [])])


def after_running_out(setup: Setup, stage: str) -> str:
    phase, usage = peak(setup, stage)
    parts = ", ".join(f"{part} {gib(getattr(usage, part))}" for part in PARTS)
    text = (
        f"With {setup.launch}, it should need {gib(usage.total)} GiB of a device's {gib(setup.device.memory)} while "
        f"{phase} ({parts})."
    )
    limit = setup.device.memory
    if not _excess(setup, [stage], limit):
        limit = usage.total - max((usage.cache + usage.activations) / 2, usage.total / 10)
        text += (
            f" So other programs may hold memory, or questions may be longer than {setup.question_length} tokens. "
            f"The advice aims at {gib(limit)} GiB."
        )
    advice = describe_changes(changes(setup, [stage], limit))
    return f"{text}\n{advice}\n`stepward plan` computes other settings and launches."


def _settings(setup: Setup, stages: Sequence[str], limit: float) -> Settings:
    """Take one saving after another until they are enough. Then drop those that are not needed, the harshest first."""

    def excess(steps: Sequence[Settings]) -> float:
        return _excess(replace(setup, config=with_settings(setup.config, _joined(steps))), stages, limit)

    savings = [*_savings(setup.config), *({key: value} for key, value in _CHANGING_RESULTS.items())]
    steps = min((savings[:count] for count in range(len(savings) + 1)), key=excess)
    left = excess(steps)
    for step in reversed(steps):
        if excess(others := [other for other in steps if other is not step]) <= left * _TOLERANCE:
            steps = others
    return _joined(steps)


def _savings(config: Config) -> Iterator[Settings]:
    """Settings that cost time and leave the results alone, the mildest first."""
    supervised = {name: getattr(config, name) for name in ("warmup", "prm", "orm")}
    yield {"ppo.keep_activations": False}
    for factor in (2**power for power in range(1, 9)):
        if (rows := config.sampling.batch_size // factor) >= _MIN_ROWS:
            yield {"sampling.batch_size": rows}
        if (tokens := config.ppo.max_tokens_per_pass // factor) >= _MIN_TOKENS:
            yield {"ppo.max_tokens_per_pass": tokens}
        for name, section in supervised.items():
            if section.per_device_train_batch_size % factor == 0:
                yield {
                    f"{name}.per_device_train_batch_size": section.per_device_train_batch_size // factor,
                    f"{name}.gradient_accumulation_steps": section.gradient_accumulation_steps * factor,
                }
        if factor == 2:
            yield from ({f"{name}.gradient_checkpointing": True} for name in supervised)
            clashing = {"ppo.keep_activations": False} if config.ppo.keep_activations else {}
            yield {"ppo.gradient_checkpointing": True} | clashing
            yield {"ppo.offload_frozen": True}


def _launches(setup: Setup, processes: int) -> Iterator[tuple[str, Launch]]:
    """One process has nobody to shard with, and a CPU has nowhere to offload to."""
    if processes == 1:
        yield "single_gpu", Launch()
    for name, kind in _LAUNCHES.items():
        if setup.device.is_gpu if kind.offloads_weights else processes > 1:
            yield name, replace(kind, processes=processes, machines=setup.launch.machines)


def _peak(setup: Setup, stages: Sequence[str]) -> float:
    return max(peak(setup, stage)[1].total for stage in stages)


def _excess(setup: Setup, stages: Sequence[str], limit: float) -> float:
    """Summed over all phases, so that a setting counts even while another phase is the peak."""
    usages = [usage for stage in stages for usage in phases(setup, stage).values()]
    return sum(max(0, usage.total - limit) + max(0, usage.main - setup.main_memory) for usage in usages)


def _joined(steps: Sequence[Settings]) -> Settings:
    return {key: value for step in steps for key, value in step.items()}
