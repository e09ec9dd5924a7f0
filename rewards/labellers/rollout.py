"""Rollout labels (Math-Shepherd, Wang et al. 2023, arXiv:2312.08935), in the paper's soft form.

A step's label is the share of continuations from it that reach the right answer: a chance of success, not
a verdict. The last step has nothing to continue, and takes the checker's verdict on the answer.
"""

from collections.abc import Mapping, Sequence
from statistics import fmean

from stepward.engine.draws import Decoding
from stepward.generator import Solver, Task
from stepward.records import LabelledSolution, Problem, Solution
from stepward.steps import split_steps

_TASKS_AT_ONCE = 4096  # only the verdicts are kept, so memory does not grow with the rollouts


def rollout_labels(
    solutions: Sequence[Solution],
    problems: Mapping[str, Problem],
    generator: Solver,
    num_rollouts: int,
    decoding: Decoding,
    seed: int,
) -> tuple[list[LabelledSolution], int]:
    """The labelled solutions, and the tokens that were sampled for them. `problems` is by question."""
    per_solution = [_tasks(solution, problems.get(solution.question), generator) for solution in solutions]
    # Solutions that begin alike share those steps' rollouts.
    tasks = list(dict.fromkeys(task for own in per_solution for task in own if task is not None))
    chances: dict[Task | None, float | None] = {None: None}
    tokens, starts = 0, range(0, len(tasks), _TASKS_AT_ONCE)
    for number, start in enumerate(starts, 1):
        part = tasks[start : start + _TASKS_AT_ONCE]
        groups = generator.solve(part, num_rollouts, decoding, seed, f"label: rollouts {number}/{len(starts)}")
        for task, group in zip(part, groups, strict=True):
            chances[task] = fmean(bool(sample.solution.is_correct) for sample in group)
            tokens += sum(sample.cost for sample in group)

    labelled = []
    for solution, own in zip(solutions, per_solution, strict=True):
        verdict = None if solution.is_correct is None else float(solution.is_correct)
        last = None if solution.truncated else verdict  # a step that was cut short is not known to be wrong
        labels = [*(chances[task] for task in own), last] if solution.steps else []
        labelled.append(solution.labelled(labels, verdict, "rollout"))
    return labelled, tokens


def _tasks(solution: Solution, problem: Problem | None, generator: Solver) -> list[Task | None]:
    """A task for each step but the last; None where no gold answer can judge the rollouts."""
    steps = split_steps(solution.text, generator.form)
    if problem is None or problem.answer is None or tuple(step.text for step in steps) != solution.steps:
        return [None] * (len(solution.steps) - 1)
    return [Task(problem, solution.text[: step.end]) for step in steps[:-1]]
