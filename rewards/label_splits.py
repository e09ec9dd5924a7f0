"""A run's labels in three sets with no problem in common: training, validation and held out."""

from collections.abc import Collection, Sequence

from rewards.negatives.synthetic import synthetic_negatives, with_only
from stepward.config import DataConfig
from stepward.data.repeats import question_key
from stepward.data.splits import held_out_questions
from stepward.records import LabelledSolution, last_message
from stepward.run import Run
from stepward.runtime.seeds import derive_seed

Labelled = list[LabelledSolution]


def read_split_labels(run: Run) -> tuple[Labelled, Labelled]:
    return split_held_out(run.read("labels.jsonl", LabelledSolution), run.config.data)


def split_held_out(solutions: Labelled, data: DataConfig) -> tuple[Labelled, Labelled]:
    """What the reward models may learn from, and what `evaluate` reports on."""
    aside = held_out_questions((solution.question for solution in solutions), data.holdout, data.seed)
    return _split(solutions, aside)


def split_validation(solutions: Labelled, share: float, limit: int, seed: int) -> tuple[Labelled, Labelled]:
    """Training and validation solutions. At least one problem stays for training."""
    keys = {question_key(solution.question) for solution in solutions}
    count = min(round(share * len(keys)), limit, len(keys) - 1)
    aside = set(sorted(keys, key=lambda key: derive_seed(seed, "validation", key))[:count])
    training, validation = _split(solutions, aside)
    return _without_foreign_steps(training, validation, seed), _without_foreign_steps(validation, training, seed)


def fingerprint(question: str) -> str:
    """Stands for a problem in a saved model, which should not give away its training data."""
    return f"{derive_seed(question_key(question)):014x}"


def fingerprints(solutions: Sequence[LabelledSolution]) -> frozenset[str]:
    questions = {solution.question for solution in solutions}
    return frozenset(map(fingerprint, {*questions, *map(last_message, questions)}))


def _without_foreign_steps(split: Labelled, other: Labelled, seed: int) -> Labelled:
    """Replace the `off_topic` negatives that borrow a step from the other split with ones that borrow within this one.

    The `label` stage cannot do so, since each reward model has its own validation_share.
    """
    foreign = _real_steps(other) - _real_steps(split)
    kept = [solution for solution in split if solution.made != "off_topic" or foreign.isdisjoint(solution.steps[-1:])]
    sources = [solution for solution in split if solution.made is None and not solution.is_branch]
    if len(kept) == len(split) or not sources:
        return kept
    share = (len(split) - len(kept)) / len(sources)
    only_off_topic = with_only("off_topic", share, check_negatives=False)
    return kept + synthetic_negatives(sources, only_off_topic, derive_seed(seed, "off_topic"))


def _real_steps(solutions: Labelled) -> set[str]:
    return {step for solution in solutions if solution.made is None for step in solution.steps}


def _split(solutions: Labelled, aside: Collection[str]) -> tuple[Labelled, Labelled]:
    parts: tuple[Labelled, Labelled] = ([], [])
    for solution in solutions:
        parts[question_key(solution.question) in aside].append(solution)
    return parts
