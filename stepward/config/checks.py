"""What types alone cannot say about a config: ranges, and settings that clash."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from typing import Any, get_args

from stepward.config.schema import Config
from stepward.config.values import Range
from stepward.errors import InputError


def check_config(config: Config) -> None:
    check_section(config)
    refuse_clashes(_clashes(config))


def check_section(section: Any, prefix: str = "") -> None:
    for entry in fields(section):
        key, value = prefix + entry.name, getattr(section, entry.name)
        if is_dataclass(value):
            check_section(value, f"{key}.")
        elif value is not None:
            for allowed in _ranges(entry.type):
                if not all(map(allowed.holds, value if isinstance(value, list) else [value])):
                    raise InputError(f"{key} is {value}. Set it to a number that is {allowed.words}.")
    if hasattr(section, "clashes"):
        refuse_clashes(section.clashes())


def refuse_clashes(clashes: Iterator[tuple[bool, str]]) -> None:
    for is_wrong, message in clashes:
        if is_wrong:
            raise InputError(message)


def _ranges(annotation: Any) -> Iterator[Range]:
    for argument in get_args(annotation):
        if isinstance(argument, Range):
            yield argument
        else:
            yield from _ranges(argument)


def _clashes(config: Config) -> Iterator[tuple[bool, str]]:
    chains, model, reward = config.data.chains, config.model, config.reward
    yield (
        chains.min_operations > chains.max_operations,
        f"data.chains.min_operations ({chains.min_operations}) is above data.chains.max_operations "
        f"({chains.max_operations}). Lower the first or raise the second.",
    )
    yield (
        model.model_name_or_path is None and config.warmup.source != "worked",
        "There is no model.model_name_or_path, so the generator starts from random weights. "
        'Name a pretrained model, or set warmup.source to "worked".',
    )
    yield (
        model.scratch.hidden_size % (2 * model.scratch.num_attention_heads) != 0,
        f"model.scratch.hidden_size ({model.scratch.hidden_size}) must be a multiple of twice "
        f"model.scratch.num_attention_heads ({model.scratch.num_attention_heads}).",
    )
    longest = config.longest_response
    for name, limit in {"prm": config.prm.max_length, "orm": config.orm.max_length}.items():
        yield (
            limit is not None and limit <= longest,
            f"{name}.max_length is {limit}, but a response alone may have {longest} tokens, and is never scored in "
            "part. Raise it to hold a question too, or lower sampling.response_length and ppo.response_length.",
        )
    yield from config.ppo.reward_clashes(reward, reward.step_function is not None)
    yield not config.format.step_separator, 'format.step_separator is empty. Use "\\n" for a step a line.'
    yield (
        bool(reward.teacher_weight) and config.teacher.model_name_or_path is None,
        "reward.teacher_weight needs the log-probs of a teacher in this process. Set teacher.model_name_or_path.",
    )
    yield (
        not (reward.judges_text or reward.teacher_weight),
        "reward.prm_weight, reward.orm_weight and reward.checker_weight are all 0, so PPO has nothing "
        "to learn from. Set at least one above 0.",
    )
