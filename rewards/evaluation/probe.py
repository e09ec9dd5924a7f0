"""Bad steps put into real solutions, to see whether a PRM judges a step or only its looks.

The steps are drawn uniformly, unlike the synthetic negatives of training, so that a model gains nothing from
having learned how those are built. A borrowed step that would fit anywhere counts against the model.
"""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from rewards.negatives.synthetic import with_step
from stepward.data.readers.labels import has_labels, labels_in
from stepward.data.readers.problems import problems_in
from stepward.data.readers.sources import read_source
from stepward.data.repeats import question_key
from stepward.errors import InputError
from stepward.records import LabelledSolution

# None of these is trained on.
UNSEEN_PHRASES = (
    *("Sure.", "Well then.", "Aha!", "Fine", "Onward.", "As expected.", "Makes sense.", "Hang on a moment."),
    *("Let me think about that.", "Nothing surprising here.", "Such a lovely puzzle.", "The rest should be easy."),
    *("Having said that, we press ahead.", "A careful reader will agree with every word of this."),
    "Keeping the big picture in mind helps us avoid mistakes along the way.",
    "Thus, by sound logic and well-known principles, the argument holds.",
)
_DRAWS = 20


@dataclass(frozen=True)
class DonorStep:
    """A step, and the problem that it belongs to."""

    question: str
    step: str


def probes(
    solutions: Sequence[LabelledSolution], foreign: Sequence[DonorStep], limit: int, seed: int
) -> list[LabelledSolution]:
    """Up to `limit` of each kind. None stands after an error, where any step is easy to reject."""
    rng, problem_steps = random.Random(seed), defaultdict[str, set[str]](set)
    for solution in solutions:
        problem_steps[question_key(solution.question)].update(solution.steps)

    def borrow(donors: Sequence[DonorStep], solution: LabelledSolution) -> str | None:
        key, drawn = question_key(solution.question), (rng.choice(donors) for _ in range(_DRAWS if donors else 0))
        return next(
            (d.step for d in drawn if question_key(d.question) != key and d.step not in problem_steps[key]), None
        )

    def repeat(solution: LabelledSolution, index: int) -> str | None:
        earlier = [step for step in solution.steps[:index] if step != solution.steps[index] and _says_something(step)]
        return rng.choice(earlier) if earlier else None

    def of_kind(kind: str, step_for: Callable[[LabelledSolution, int], str | None]) -> Iterator[LabelledSolution]:
        for solution in rng.sample(solutions, len(solutions)):
            last = len(solution.steps) - 1 if solution.first_error is None else solution.first_error
            places = range(kind == "repeated", last + 1)
            if places and (step := step_for(solution, index := rng.choice(places))) is not None:
                yield with_step(solution, index, step, kind)

    others = _right_steps(solutions)
    kinds: dict[str, Callable[[LabelledSolution, int], str | None]] = {
        "off_topic": lambda solution, _: borrow(others, solution),
        "repeated": repeat,
        "empty": lambda *_: rng.choice(UNSEEN_PHRASES),
        "foreign": lambda solution, _: borrow(foreign, solution),
    }
    return [probe for kind, step_for in kinds.items() for probe in islice(of_kind(kind, step_for), limit)]


def read_foreign_steps(source: str) -> list[DonorStep]:
    """The right steps of a label file, or the lines of a problem file's worked solutions."""
    rows = list(read_source(source, "train"))
    if any(map(has_labels, rows)):
        steps = _right_steps([solution for solution in labels_in(rows) if solution.made is None])
    else:
        lines = ((p.question, line) for p in problems_in(rows, source) for line in p.worked_steps)
        steps = [DonorStep(question, line) for question, line in lines if _says_something(line)]
    if not steps:
        raise InputError(
            f"evaluate.foreign_steps is {source}, which has no right steps. Name a label file, or a problem file "
            "with worked solutions."
        )
    return steps


def _right_steps(solutions: Sequence[LabelledSolution]) -> list[DonorStep]:
    """Those before the first error, without the answer line."""
    steps = ((s.question, step) for s in solutions for step in s.steps[:-1][: s.first_error])
    return [DonorStep(question, step) for question, step in steps if _says_something(step)]


def _says_something(step: str) -> bool:
    return any(map(str.isalnum, step))  # a line that only opens or closes a formula is right anywhere
