"""Dynamic sampling (Yu et al. 2025, arXiv:2503.14476), which verl calls `filter_groups`.

Groups are judged by the verifier and not by their rewards, since a reward model's scores never tie.
"""

from collections.abc import Iterable

from stepward.generation.generator import Sample


def filter_groups(batches: Iterable[list[Sample]], size: int) -> tuple[list[Sample], list[Sample]]:
    """One batch of groups whose responses differ in the verifier's score, and all that was sampled to find them.

    A group is `size` neighbours. Batches are taken only as needed, and if they run out, other groups fill the rest.
    """
    sampled: list[Sample] = []
    for batch in batches:
        sampled += batch
        groups = [sampled[start : start + size] for start in range(0, len(sampled), size)]
        kept = sorted(groups, key=_is_uniform)[: len(batch) // size]
        if not _is_uniform(kept[-1]):
            break
    return [sample for group in kept for sample in group], sampled


def _is_uniform(group: list[Sample]) -> bool:
    return len({sample.solution.is_correct or sample.solution.partial_credit for sample in group}) == 1
