"""Warnings about what the `label` stage was asked for and could not give."""

from collections.abc import Iterator, Mapping, Sequence

from rewards.negatives.synthetic import SETTINGS
from stepward.config.labels import LabelConfig
from stepward.records import LabelledSolution

_ENOUGH = 0.25  # of the negatives that were asked for
_MANY_UNSOLVED = 0.25  # of the problems
_NEEDS = {
    "off_topic": "steps that name a thing or a number of their own problem",
    "changed_number": "steps with numbers; for steps without, use label.changed_word",
    "changed_word": "steps that use the question's words",
    "negated": 'steps with "is", "are", "true" or "false"',
    "repeated": "solutions of several steps",
    "empty": "solutions with steps",
    "early_answer": "right solutions of several steps",
    "wrong_operation": "right solutions that calculate their answer",
    "bare_answer": "solutions with steps and an answer",
}


def count_unsolved(labelled: Sequence[LabelledSolution]) -> int:
    """The problems whose solutions are all wrong, and that have no step label."""
    others = {s.question for s in labelled if s.is_correct is not False or set(s.labels) - {None}}
    return len({solution.question for solution in labelled} - others)


def label_warnings(
    config: LabelConfig, labelled: Sequence[LabelledSolution], made: Mapping[str, int], unsolved: int
) -> Iterator[str]:
    if unsolved > _MANY_UNSOLVED * (problems := len({solution.question for solution in labelled})):
        yield (
            f"{unsolved} of {problems} problems were never solved, and have no right step to learn from. Raise "
            "generate.num_samples, or use a stronger generator, easier problems or a teacher."
        )
    for kind, count in made.items():
        if count < _ENOUGH * (asked := round(getattr(config, SETTINGS[kind]) * len(labelled))):
            yield (
                f"label.{SETTINGS[kind]} asks for {asked} synthetic negatives, but {count} could be made, so a reward "
                f"model may pass such errors. That kind needs {_NEEDS[kind]}. If it does not apply, set it to 0."
            )
