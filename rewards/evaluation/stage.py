"""The `evaluate` stage."""

from typing import Any

from rewards.metrics import classification_metrics
from rewards.models import ORM, PRM, RewardModel
from rewards.stages import _labels
from rewards.training import labelled_examples
from stepward.records import LabelledSolution
from stepward.run import Run


def check(run: Run) -> None:
    pass


def evaluate(run: Run) -> dict[str, Any]:
    """Both models' metrics on the held-out problems. Made negatives are easy, and are reported apart."""
    held_out = _labels(run, held_out=True)
    results = {}
    for kind in (PRM, ORM):
        model = kind.load(run.folder / kind.kind, run.config.precision)
        real, made = (_measure(model, [s for s in held_out if bool(s.made) == flag]) for flag in (False, True))
        results[kind.kind] = real | {"made": {"accuracy": made["accuracy"], "count": made["count"]}}
    return results


def _measure(model: RewardModel, solutions: list[LabelledSolution]) -> dict[str, Any]:
    examples = labelled_examples(model, solutions)
    scores = [score for own in model.probabilities(examples, f"evaluate: {model.kind}") for score in own]
    return classification_metrics([target for example in examples for target in example.targets], scores)
