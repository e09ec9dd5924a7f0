"""The table of stages. Each is imported by name when it is called, so nothing here imports upward."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from stepward.config import Config
from stepward.errors import InputError

_GENERATOR = ("precision", "model.model_name_or_path", "model.model_revision")
_SAMPLING = (
    *_GENERATOR,
    "seed",
    "format",
    "data.verifier",
    *(f"sampling.{name}" for name in ("temperature", "top_p", "top_k", "response_length")),
)
_SERVED = (*_SAMPLING, "server")
_SPLITS = ("train", "validation", "test")
_HOLDOUT = ("data.holdout", "data.seed")


@dataclass(frozen=True)
class Stage:
    name: str
    help: str
    function: str  # "module:name" of a function from a `Run` to the stage's part of summary.json
    output: str | None  # the file or folder that it writes in the run folder
    settings: tuple[str, ...]  # the keys and sections that its result depends on
    needs: tuple[str, ...] = ()  # the stages whose output it reads
    problems: tuple[str, ...] = ()  # the splits that it reads
    check: str | None = None  # "module:name" of a function that refuses a `Run` before any stage starts
    extras: tuple[str, ...] = ()  # other files that it writes in the run folder
    skipped: str | None = None  # why this config has no such stage, and how to get it


def stages(config: Config) -> dict[str, Stage]:
    """The stages of an experiment, in order."""
    table = {name: stage for name, stage in all_stages(config).items() if stage.skipped is None}
    return {name: replace(s, needs=tuple(n for n in s.needs if n in table)) for name, s in table.items()}


def stages_until(config: Config, last: str) -> list[str]:
    names = list(stages(config))
    if last == "report":
        return names
    require_stage(config, last)
    return names[: names.index(last) + 1]


def stages_for(config: Config, target: str) -> list[str]:
    """A stage and those that it depends on. PPO's reward models are evaluated too, unless that takes more sampling."""
    require_stage(config, target)
    table = stages(config)
    names = with_needs(table, [target])
    is_measured = target == "ppo" and set(config.reward.reward_models()) & set(_evaluated(config))
    if target == "evaluate" or is_measured:
        unread = unread_by_evaluate(config, [name for name in names if name != "label"])
        needs = with_needs(table, set(table["evaluate"].needs) - unread)
        if target == "evaluate":
            return [*needs, target]
        if "generate" in names or "generate" not in needs:
            return [name for name in table if name in {*names, *needs, "evaluate"}]
    return names


def with_needs(table: Mapping[str, Stage], names: Iterable[str]) -> list[str]:
    """The named stages and those that they read from, directly or not, in order."""
    found = set(names)
    for stage in reversed(list(table.values())):
        if stage.name in found:
            found.update(stage.needs)
    return [name for name in table if name in found]


def unread_by_evaluate(config: Config, at_hand: Collection[str]) -> frozenset[str]:
    """The needs that `evaluate` does without if they are not at hand. It takes one model, and one set of labels."""
    needs = frozenset(stages(config)["evaluate"].needs)
    absent, trained = needs - set(at_hand), needs - {"label"}
    if trained <= absent and not _named(config, _evaluated(config)):
        return frozenset()
    return absent if trained <= absent and config.evaluate.files else absent - {"label"}


def command_for(config: Config, target: str) -> str:
    """The command that runs the fewest stages on the way to this one."""
    return f"stepward run --{'until' if stages_until(config, target) == stages_for(config, target) else 'for'} {target}"


def require_stage(config: Config, name: str) -> None:
    if reason := all_stages(config)[name].skipped:
        raise InputError(f"This config has no {name} stage: {reason}")


def all_stages(config: Config) -> dict[str, Stage]:
    """Also those that the config skips."""
    select = _select(config)
    table = [
        _warmup(config),
        _generate(config),
        _label(config),
        _reward_model(config, "prm", "step labels"),
        _reward_model(config, "orm", "solutions' outcomes"),
        _evaluate(config),
        select,
        _ppo(config),
        replace(
            select,
            name="select-ppo",
            help="Compare the same strategies on the generator that PPO made (optional)",
            function="selection.stage:select_after_ppo",
            output="selection_ppo.jsonl",
            extras=tuple(name.replace("selection", "selection_ppo") for name in select.extras),
            needs=(*select.needs, "ppo"),
            skipped=None if config.select.after_ppo else "select.after_ppo is off. Set it to true.",
        ),
    ]
    return {stage.name: stage for stage in table}


def _warmup(config: Config) -> Stage:
    source = config.warmup.source
    return Stage(
        "warmup",
        "Give the generator a supervised start (optional)",
        "stepward.training.sft:warmup",
        "warmup",
        ("warmup", "model", *(_SAMPLING if source == "own" else ("seed", "precision", "format"))),
        problems=("train",),
        skipped='warmup.source is "none". Set it to "worked" or "own".' if source == "none" else None,
    )


def _generate(config: Config) -> Stage:
    is_read = config.label.labeller == "file"
    return Stage(
        "generate",
        "Sample solutions to the training problems",
        "stepward.pipeline.generate:generate",
        "solutions.jsonl",
        ("generate", *_SERVED),
        ("warmup",),
        _SPLITS if config.generate.split == "all" else ("train",),
        skipped="The solutions come from label.file. Choose another label.labeller." if is_read else None,
    )


def _label(config: Config) -> Stage:
    reads_all = config.label.file or config.label.reference or config.generate.split == "all"
    return Stage(
        "label",
        "Label each step of the solutions",
        "rewards.labellers.stage:label",
        "labels.jsonl",
        ("label", *_SERVED, *(["teacher"] if "teacher" in config.label.labellers() else [])),
        () if config.label.labeller == "file" else ("warmup", "generate"),
        _SPLITS if reads_all else ("train",),
        check="rewards.labellers.stage:check",
    )


def _reward_model(config: Config, kind: str, learns: str) -> Stage:
    section = getattr(config, kind)
    names_its_start = section.model_name_or_path is not None
    return Stage(
        f"train-{kind}",
        f"Train the {kind.upper()} on the {learns}",
        f"rewards.training.stage:train_{kind}",
        kind,
        (kind, "seed", "precision", *_HOLDOUT, *(() if names_its_start else _GENERATOR)),
        ("label", *(() if names_its_start else ("warmup",))),
        skipped=section.trained and f"{kind}.trained names a finished one. Remove that setting.",
    )


def _evaluate(config: Config) -> Stage:
    return Stage(
        "evaluate",
        "Measure the reward models on held-out labels",
        "rewards.evaluation.stage:evaluate",
        None,
        ("evaluate", "seed", "precision", *_HOLDOUT, *_named(config, _evaluated(config))),
        ("label", *(f"train-{kind}" for kind in _evaluated(config))),
        check="rewards.evaluation.stage:check",
        extras=("evaluation.json",),
    )


def _select(config: Config) -> Stage:
    kinds = config.select.reward_models()
    splits = _SPLITS if config.select.split == "all" else (config.select.split,)
    return Stage(
        "select",
        "Compare test-time strategies at a stated budget",
        "selection.stage:select",
        "selection.jsonl",
        ("select", "teacher", "label.exact_function", *_SERVED, *_named(config, kinds)),
        ("warmup", *(f"train-{kind}" for kind in kinds)),
        ("validation", *splits) if config.select.needs_validation() else splits,
        check="selection.stage:check",
        extras=("selection.svg", *(f"selection_{name}.jsonl" for name in ("cases", "search", "trees", "seconds"))),
    )


def _ppo(config: Config) -> Stage:
    kinds = config.reward.reward_models()
    teacher = ("teacher.model_name_or_path", "teacher.model_revision") if config.reward.teacher_weight else ()
    judges = ("label.exact_function", *_named(config, kinds), *teacher)
    return Stage(
        "ppo",
        "Improve the generator by PPO on the reward models' scores",
        "rl.stage:ppo",
        "ppo",
        ("ppo", "reward", "model", "data.more_tests", *_SAMPLING, *judges),
        ("warmup", *(f"train-{kind}" for kind in kinds)),
        (*_SPLITS, "more_tests") if config.data.more_tests else _SPLITS,
        check="rl.stage:check",
    )


def ppo_start(config: Config) -> Stage:
    """No stage of its own: the part of `ppo` that measures the starting policy, which the runs of a sweep share."""
    settings = ("model", "ppo.temperature", "ppo.response_length", "label.exact_function", *_SAMPLING)
    stage = stages(config)["ppo"]
    return replace(stage, settings=settings, needs=tuple(name for name in stage.needs if name == "warmup"))


def ppo_verdict(config: Config) -> Stage:
    """No stage of its own either: the verdict on the reward, which a run may have before or without PPO."""
    stage, probe = stages(config)["ppo"], ("reward", "ppo.rollouts", "ppo.probe_limit", "ppo.missing_eos_penalty")
    search = ("ppo.tree", "ppo.num_generations") if config.ppo.rollouts == "tree" else ()
    settings = (*ppo_start(config).settings, *probe, *search, *_named(config, config.reward.reward_models()))
    return replace(stage, name="verdict", settings=settings, problems=("validation",))


def _named(config: Config, kinds: Iterable[str]) -> tuple[str, ...]:
    """The sections of those reward models that no stage trains."""
    named = tuple(kind for kind in kinds if getattr(config, kind).trained)
    return (*named, "label.reject_detours") if "prm" in named and config.prm.trained == "exact" else named


def _evaluated(config: Config) -> list[str]:
    return config.networks(config.evaluate.models)
