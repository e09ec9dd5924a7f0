"""Training, validation and test problems, with no question in two of them."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from stepward.config import DataConfig
from stepward.data.generated import GENERATED
from stepward.data.readers import has_split, read_problems
from stepward.data.repeats import overlaps, question_key, split_keys, without_repeats
from stepward.errors import InputError
from stepward.records import Problem
from stepward.runtime.seeds import derive_seed
from stepward.utils.packaged import PACKAGED

logger = logging.getLogger(__name__)

STUDY = "study"


@dataclass(frozen=True)
class Splits:
    train: tuple[Problem, ...]
    validation: tuple[Problem, ...]
    test: tuple[Problem, ...]
    more_tests: Mapping[str, tuple[Problem, ...]] = field(default_factory=dict)  # by source

    @property
    def all(self) -> tuple[Problem, ...]:
        return (*self.train, *self.validation, *self.test)


def load_splits(data: DataConfig) -> Splits:
    """Read and split the problems. A limit keeps a random sample, which a larger limit extends."""
    train = _read([data.train, *data.more_train], "train", data)
    train = [p for p in train if data.max_worked_steps is None or len(p.worked_steps) <= data.max_worked_steps]
    more_tests = {source: _read([source], "test", data) for source in data.more_tests}
    for others in more_tests.values():
        train = _without(train, others, "training", "test")
    has_test_split = data.test is None and data.train not in (*GENERATED, STUDY) and has_split(data.train, "test")
    if test_source := data.train if has_test_split else data.test:
        test = _read([test_source], "test", data)
        train = _without(train, test, "training", "test")
    else:
        test, train = _set_aside(train, data.holdout, None)
    if data.validation:
        tests = [*test, *chain(*more_tests.values())]
        validation = _without(_read([data.validation], "validation", data), tests, "validation", "test")
        train = _without(train, validation, "training", "validation")[: data.train_limit]
    else:
        validation, train = _set_aside(train[: data.train_limit], data.holdout, data.validation_limit)
    splits = Splits(
        tuple(train),
        tuple(validation[: data.validation_limit]),
        tuple(test[: data.test_limit]),
        {
            source: tuple(problems[: data.more_tests_limit or data.test_limit])
            for source, problems in more_tests.items()
        },
    )
    if len(splits.train) < 2 or not splits.validation:
        raise InputError(
            f"{data.train} leaves {len(splits.train)} training and {len(splits.validation)} validation "
            "problems once the test problems are set aside; 2 and 1 are the least. Add problems, raise "
            "data.train_limit, or give data.test and data.validation questions of their own."
        )
    return splits


def held_out_questions(questions: Iterable[str], share: float, seed: int) -> set[str]:
    """The keys of a random share of the questions: at least one, and never all of two or more."""
    keys = sorted(set(map(question_key, questions)), key=lambda key: derive_seed(seed, "labels", key))
    return set(keys[: _share_of(len(keys), share)])


def _read(sources: Sequence[str], split: str, data: DataConfig) -> list[Problem]:
    """The distinct problems of the sources, in an order that depends on the seed and not on the files."""
    problems = read_split(sources[0], split, data)
    for number, source in enumerate(sources[1:], 2):  # each counts its problems from 1
        problems += [replace(problem, id=f"{number}/{problem.id}") for problem in read_split(source, split, data)]
    distinct = without_repeats(problems, ", ".join(sources), data)
    keyed = zip(split_keys(distinct), distinct, strict=True)
    return [problem for _, problem in sorted(keyed, key=lambda pair: derive_seed(data.seed, pair[0]))]


def read_split(source: str, split: str, data: DataConfig) -> list[Problem]:
    if source in GENERATED:
        return GENERATED[source](data, split)
    source = str(PACKAGED / "configs/study.jsonl") if source == STUDY else source
    return read_problems(source, split=split, **vars(data))


def _without(problems: Sequence[Problem], others: Sequence[Problem], name: str, other: str) -> list[Problem]:
    kept = [problem for problem, is_taken in zip(problems, overlaps(problems, others), strict=True) if not is_taken]
    if overlap := len(problems) - len(kept):
        logger.warning("Left out %d %s problems that are also %s problems.", overlap, name, other)
    return kept


def _set_aside(problems: list[Problem], share: float, limit: int | None) -> tuple[list[Problem], list[Problem]]:
    """The first problems and the rest. Those that share a key stay together."""
    keys = split_keys(problems)
    distinct = list(dict.fromkeys(keys))
    chosen = set(distinct[: _share_of(len(distinct), share)][:limit])
    keyed = list(zip(keys, problems, strict=True))
    return [p for key, p in keyed if key in chosen], [p for key, p in keyed if key not in chosen]


def _share_of(count: int, share: float) -> int:
    return max(1, min(count - 1, round(share * count)))
