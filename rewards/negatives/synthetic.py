"""Synthetic negatives: errors that are rare before PPO, and that PPO soon finds if a reward model passes them."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from rewards.labellers.exact import BUILT_IN, ExactLabeller
from rewards.negatives.wrong_operations import wrong_operation_negatives
from rewards.negatives.wrong_steps import WrongSteps, ending_in
from stepward.config.labels import LabelConfig
from stepward.records import LabelledSolution, Solution
from stepward.verifiers.maths import extract_answer

# Each is a setting, and a method of `WrongSteps`.
_STEP_KINDS = ("off_topic", "changed_number", "repeated", "empty", "early_answer", "changed_word", "negated")
# By the kind of negative, as `made` names it.
SETTINGS = {kind: kind for kind in (*_STEP_KINDS, "wrong_operation")} | {"bare_answer": "bare_answers"}


def synthetic_negatives(
    solutions: Sequence[Solution], config: LabelConfig, seed: int, exact: ExactLabeller = BUILT_IN
) -> list[LabelledSolution]:
    """Negatives of every kind, from these solutions alone. With labels, none follows a step that is wrong.

    Their places are drawn evenly from those of the real steps, so that position does not give them away.
    """
    rng = random.Random(seed)
    wrong_steps = WrongSteps(solutions, rng, exact if config.check_negatives else None, config.reject_detours)

    def of_kind(kind: str) -> Iterator[LabelledSolution]:
        for place in rng.sample(wrong_steps.places, len(wrong_steps.places)):
            if (step := getattr(wrong_steps, kind)(place)) is not None:
                yield with_step(place.solution, place.index, step, kind)

    counts = {kind: min(round(getattr(config, kind) * len(solutions)), len(wrong_steps.places)) for kind in _STEP_KINDS}
    synthetic = [solution for kind, count in counts.items() for solution in islice(of_kind(kind), count)]
    synthetic += bare_answer_negatives(solutions, config.bare_answers, seed)
    return synthetic + wrong_operation_negatives(solutions, round(config.wrong_operation * len(solutions)), seed)


def most_negatives(config: LabelConfig) -> float:
    """How many synthetic negatives a solution gets on average, if every kind can be made."""
    return float(sum(getattr(config, setting) for setting in SETTINGS.values()))


def with_only(setting: str, share: float, check_negatives: bool = True) -> LabelConfig:
    """Settings that make one kind of negative."""
    shares: dict[str, Any] = dict.fromkeys(SETTINGS.values(), 0.0) | {setting: share}
    return LabelConfig(**shares, check_negatives=check_negatives)


def with_step(solution: Solution, index: int, text: str, kind: str) -> LabelledSolution:
    """The steps before `index`, then `text` labelled 0. The others are unlabelled, so that they count only once."""
    synthetic = ending_in(solution, index, text)
    return synthetic.labelled([*(None for _ in synthetic.steps[1:]), 0.0], None, "made", made=kind)


def bare_answer(solution: Solution, as_written: bool = False) -> Solution:
    """A solution's answer with no steps before it, as an answer line or in the solution's own last words."""
    is_last = as_written and extract_answer(solution.steps[-1]) == solution.answer
    line = solution.steps[-1] if is_last else f"Answer: {solution.answer}"
    bare = Solution(solution.problem_id, solution.question, line, (line,), solution.answer, solution.is_correct, False)
    return bare.with_context(solution.problem, solution.partial_credit)


def bare_answer_negatives(solutions: Sequence[Solution], share: float, seed: int) -> list[LabelledSolution]:
    """Bare answers that both reward models are taught to reject, whether or not the number is right.

    `is_correct` is left unknown, so that the ORM learns the verdict in `outcome_label`.
    """
    rng = random.Random(seed)
    reasoned = [solution for solution in solutions if solution.answer is not None and len(solution.steps) > 1]
    chosen = rng.sample(reasoned, round(share * len(reasoned)))
    bare = [replace(bare_answer(solution, as_written=rng.random() < 0.5), is_correct=None) for solution in chosen]
    return [solution.labelled([0.0], 0.0, "made", made="bare_answer") for solution in bare]
