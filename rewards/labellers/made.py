"""Made negatives: what a generator rarely writes before PPO, and soon does if a reward model lets it pass."""

import random
from collections.abc import Sequence
from dataclasses import replace

from stepward.answers import extract_answer
from stepward.records import LabelledSolution, Solution


def bare_answer(solution: Solution, own_words: bool = False) -> Solution:
    """A solution's answer with no steps before it, as an answer line or in the solution's own last words."""
    is_last = own_words and extract_answer(solution.steps[-1]) == solution.answer
    line = solution.steps[-1] if is_last else f"Answer: {solution.answer}"
    return replace(solution, text=line, steps=(line,), truncated=False)


def bare_answer_negatives(solutions: Sequence[Solution], share: float, seed: int) -> list[LabelledSolution]:
    """Bare answers that both reward models are taught to reject, whether or not the number is right.

    `is_correct` is left unknown, so that the ORM learns the verdict in `outcome_label`.
    """
    rng = random.Random(seed)
    reasoned = [solution for solution in solutions if solution.answer is not None and len(solution.steps) > 1]
    chosen = rng.sample(reasoned, round(share * len(reasoned)))
    bare = [replace(bare_answer(solution, own_words=rng.random() < 0.5), is_correct=None) for solution in chosen]
    return [solution.labelled([0.0], 0.0, "made", made="bare_answer") for solution in bare]
