"""Labelled solutions, tokenized as a reward model's training examples."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile
from operator import eq

from rewards.conventions import Encoded
from rewards.models import Passes, RewardModel
from stepward.records import LabelledSolution

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example(Encoded):
    """A sequence that is read only where it has a label, and ends at the last one."""

    targets: tuple[float, ...]
    verdicts: tuple[float, ...]  # the targets as 0 or 1
    is_synthetic: bool = False


# A real solution and its synthetic negatives, or all solutions to a problem. They share a batch, where their common
# prefix is computed once.
ExampleGroup = tuple[Example, ...]


def is_trained_on(solution: LabelledSolution, made_weight: float, context: bool) -> bool:
    """Whether a model should learn from a solution. Some synthetic steps are wrong only in their context."""
    if solution.made is None:
        return True
    return bool(made_weight) and (context or solution.made not in ("off_topic", "repeated", "wrong_operation"))


def example_groups(
    model: RewardModel, solutions: Sequence[LabelledSolution], by_problem: bool = False
) -> tuple[list[ExampleGroup], int]:
    """The groups with a label for this model, and how many solutions were too long. Those are left out whole."""
    encoded = model.passes([s.question for s in solutions], [s.steps for s in solutions])
    sources = [s.question for s in solutions] if by_problem else _sources(solutions)
    groups: dict[object, ExampleGroup] = defaultdict(tuple)
    too_long = 0
    for solution, passes, source in zip(solutions, encoded, sources, strict=True):
        examples = tuple(_examples(passes, model, solution))
        if examples and model.fits(passes):
            groups[source] += examples
        elif examples:
            too_long += 1
    if too_long:
        message = "Left out %d of %d solutions that are longer than %s.max_length (%d tokens)."
        logger.warning(message, too_long, len(solutions), model.kind, model.max_length)
    return list(groups.values()), too_long


def targets_of(groups: Sequence[ExampleGroup], synthetic: bool = False) -> list[float]:
    return [target for group in groups for item in group if item.is_synthetic == synthetic for target in item.targets]


def verdicts_of(groups: Sequence[ExampleGroup]) -> list[float]:
    return [verdict for group in groups for item in group if not item.is_synthetic for verdict in item.verdicts]


def _examples(passes: Passes, model: RewardModel, solution: LabelledSolution) -> Iterator[Example]:
    labels = zip(model.targets(solution), model.verdicts(solution), strict=True)
    is_synthetic = solution.made is not None
    for item in passes:
        # The right steps of a synthetic row are those of its source, where they count already.
        known = [
            (at, target, verdict)
            for at, (target, verdict) in zip(item.read_at, islice(labels, len(item.read_at)), strict=True)
            if target is not None and not (is_synthetic and verdict)
        ]
        if known:
            read_at, targets, verdicts = zip(*known, strict=True)
            yield Example(item.tokens[: max(read_at) + 1], read_at, targets, verdicts, is_synthetic)


def _sources(solutions: Sequence[LabelledSolution]) -> Iterator[int]:
    """A real solution's own index, or for a synthetic one that of the real solution with the longest shared prefix."""
    real, attached = defaultdict(list), [0] * len(solutions)
    for index, solution in enumerate(solutions):
        if solution.made is None:
            real[solution.question].append(index)
    for index, solution in enumerate(solutions):
        others = [] if solution.made is None else real[solution.question]
        fit = {other: (_shared_steps(solution, solutions[other]), -attached[other]) for other in others}
        source = max(fit, key=fit.__getitem__, default=index)
        attached[source] += 1
        yield source


def _shared_steps(first: LabelledSolution, second: LabelledSolution) -> int:
    return sum(takewhile(bool, map(eq, first.steps, second.steps)))
