"""How far labellers agree, and the labels on which they do."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from sklearn.metrics import roc_auc_score

from rewards.labellers.verdicts import with_hard_labels
from stepward.records import LabelledSolution


def agreement(labelled: Sequence[LabelledSolution], reference: Sequence[LabelledSolution]) -> dict[str, Any]:
    """Two labellings of the same solutions, compared. A solution whose steps were regrouped is left out.

    `steps` and `outcome` are over the labels that both gave. `first_error` asks whether both name the same step, or
    both none. `located` asks that only where the reference has an error, so knowing the answer alone earns nothing.
    """
    pairs = [
        (with_hard_labels(a), with_hard_labels(b))
        for a, b in zip(labelled, reference, strict=True)
        if a.steps == b.steps
    ]
    steps = [pair for a, b in pairs for pair in zip(a.labels, b.labels, strict=True)]
    errors = [(a.first_error, b.first_error) for a, b in pairs if _has_label(a) and _has_label(b)]
    return {
        "steps": cohen_kappa(pair for pair in steps if None not in pair),
        "first_error": cohen_kappa(errors),
        "located": cohen_kappa((found, true) for found, true in errors if true is not None),
        "outcome": cohen_kappa(pair for a, b in pairs if None not in (pair := (a.outcome_label, b.outcome_label))),
        "solutions": len(errors),
        "roc_auc": _roc_auc(labelled, reference),
    }


def cohen_kappa(verdicts: Iterable[tuple[Hashable, Hashable]]) -> dict[str, float | None]:
    """The share of equal pairs, the share if each side's verdicts were shuffled, and Cohen's kappa from the two."""
    if not (pairs := list(verdicts)):
        return {"rate": None, "chance": None, "kappa": None, "count": 0}
    ours, theirs = (Counter(side) for side in zip(*pairs, strict=True))
    rate = sum(a == b for a, b in pairs) / len(pairs)
    chance = sum(count * theirs[verdict] for verdict, count in ours.items()) / len(pairs) ** 2
    kappa = (rate - chance) / (1 - chance) if chance < 1 else None
    return {"rate": rate, "chance": chance, "kappa": kappa, "count": len(pairs)}


def consensus(labellings: Sequence[LabelledSolution]) -> LabelledSolution:
    """One solution with the verdicts that two or more of its labellers give and none contradicts."""
    hard = [with_hard_labels(labelling) for labelling in labellings]
    labels = map(_shared, zip(*(labelling.labels for labelling in hard), strict=True))
    return hard[0].labelled(labels, _shared([labelling.outcome_label for labelling in hard]), "consensus")


def _roc_auc(labelled: Sequence[LabelledSolution], reference: Sequence[LabelledSolution]) -> float | None:
    """How often a right step has a higher label than a wrong one. Unlike the rates, it depends on no threshold."""
    pairs = [
        (b.verdict(truth), label)
        for a, b in zip(labelled, reference, strict=True)
        if a.steps == b.steps
        for label, truth in zip(a.labels, b.labels, strict=True)
        if label is not None and truth is not None
    ]
    return float(roc_auc_score(*zip(*pairs, strict=True))) if len({truth for truth, _ in pairs}) == 2 else None


def _shared(verdicts: Sequence[float | None]) -> float | None:
    given = [verdict for verdict in verdicts if verdict is not None]
    return given[0] if len(given) > 1 and len(set(given)) == 1 else None


def _has_label(solution: LabelledSolution) -> bool:
    return any(label is not None for label in solution.labels)
