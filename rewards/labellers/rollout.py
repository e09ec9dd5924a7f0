"""Rollout labels, or Monte Carlo estimates: whether continuations from a step reach the right answer.

"soft" and "hard" are Math-Shepherd's two estimates (Wang et al. 2023, arXiv:2312.08935). "search" is the binary
search of OmegaPRM (Luo et al. 2024, arXiv:2406.06592), without its tree. The last step has nothing to continue,
and takes the verifier's verdict on the answer. Unlike in both, a problem that is never solved gets no step labels.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from statistics import fmean

from rewards.labellers.outcome import last_label, verdict, without_unsolved
from rewards.labellers.verdicts import with_hard_labels
from stepward.config import FormatConfig
from stepward.generation.generator import SamplingBackend, Task
from stepward.models.engine.sampling import Decoding
from stepward.records import LabelledSolution, Problem, Solution
from stepward.runtime.resume_cache import chunks
from stepward.steps import split_steps

_TASKS_AT_ONCE = 4096  # in each process; only the verdicts are kept, so memory does not grow with the rollouts

Labels = list[float | None]


@dataclass
class _Rollouts:
    """The success rate of the rollouts from each prefix. Solutions with the same prefix share it."""

    generator: SamplingBackend
    count: int
    decoding: Decoding
    seed: int
    success_rates: dict[Task, float | None] = field(default_factory=dict)
    tokens: int = 0

    def roll_out(self, tasks: Iterable[Task]) -> None:
        new = [task for task in dict.fromkeys(tasks) if task not in self.success_rates]
        for part, title in chunks(new, _TASKS_AT_ONCE, "label: rollouts"):
            groups = self.generator.solve(part, self.count, self.decoding, self.seed, title)
            for task, group in zip(part, groups, strict=True):
                rate = fmean(bool(response.solution.is_correct) for response in group)
                had_no_room = not rate and all(response.solution.truncated for response in group)
                self.success_rates[task] = None if had_no_room else rate
                self.tokens += sum(response.cost for response in group)

    def solved_problems(self) -> set[Problem]:
        return {task.problem for task, rate in self.success_rates.items() if rate}


def rollout_labels(
    solutions: Sequence[Solution],
    problems: Mapping[str | Solution, Problem],
    generator: SamplingBackend,
    num_rollouts: int,
    decoding: Decoding,
    seed: int,
    estimate: str = "search",
) -> tuple[list[LabelledSolution], int]:
    """The labelled solutions, and the tokens that were sampled for them. `problems` is from `gold_problems`."""
    rollouts = _Rollouts(generator, num_rollouts, decoding, seed)
    judged = {
        solution: problem
        for solution in solutions
        if solution.steps
        and (problem := problems.get(solution, problems.get(solution.question)))
        and generator.verifier.can_judge(problem)
    }
    tasks = {s: [Task(p, prefix) for prefix in _prefixes(s, generator.prompt_format)] for s, p in judged.items()}
    if not num_rollouts:
        found = {
            s: [*(1.0 if s.is_correct else None for _ in prefixes), last_label(s)] for s, prefixes in tasks.items()
        }
    else:
        found = _search(tasks, rollouts) if estimate == "search" else _every_step(tasks, rollouts)
    labelled = [s.labelled(found.get(s, [None] * len(s.steps)), verdict(s), "rollout") for s in solutions]
    labelled = without_unsolved(labelled, _solved_questions(judged, rollouts) if num_rollouts else ())
    return labelled if estimate == "soft" else list(map(with_hard_labels, labelled)), rollouts.tokens


def _solved_questions(problems: Mapping[Solution, Problem], rollouts: _Rollouts) -> set[str]:
    """Every solution may have gone wrong at its first step, so the others get rollouts from the start too."""
    solved = {problem for solution, problem in problems.items() if solution.is_correct} | rollouts.solved_problems()
    rollouts.roll_out(Task(problem) for problem in problems.values() if problem not in solved)
    solved |= rollouts.solved_problems()
    return {solution.question for solution, problem in problems.items() if problem in solved}


def _every_step(tasks: Mapping[Solution, list[Task]], rollouts: _Rollouts) -> dict[Solution, Labels]:
    rollouts.roll_out(task for prefixes in tasks.values() for task in prefixes)
    return {s: [*(rollouts.success_rates[task] for task in prefixes), last_label(s)] for s, prefixes in tasks.items()}


def _search(tasks: Mapping[Solution, list[Task]], rollouts: _Rollouts) -> dict[Solution, Labels]:
    """1 up to the first step from which no continuation succeeds, 0 there, and None after it.

    All solutions halve their range together, so that a round fills the generator's batches. One with the right
    answer is itself a success from each of its steps, in any solution that begins with them.
    """
    reached = {task for solution, prefixes in tasks.items() if solution.is_correct for task in prefixes}
    # Each range holds the first error.
    ranges = {s: (len(reached.intersection(prefixes)), len(prefixes)) for s, prefixes in tasks.items()}
    while middles := {s: (low + high) // 2 for s, (low, high) in ranges.items() if low < high}:
        rollouts.roll_out(tasks[solution][middle] for solution, middle in middles.items())
        for solution, middle in middles.items():
            low, high = ranges[solution]
            ranges[solution] = (middle + 1, high) if rollouts.success_rates[tasks[solution][middle]] else (low, middle)

    def labels(solution: Solution, at: int) -> Labels:
        prefixes = tasks[solution]
        label = rollouts.success_rates[prefixes[at]] if at < len(prefixes) else last_label(solution)
        found = [*(1.0 for _ in prefixes[:at]), label, *(None for _ in prefixes[at:])]
        return found if label is not None else [*found[:-1], last_label(solution)]  # the rollouts had no room

    return {solution: labels(solution, at) for solution, (at, _) in ranges.items()}


def _prefixes(solution: Solution, prompt_format: FormatConfig) -> list[str]:
    """The text up to each step but the last. Steps from a file may be split in another way than ours."""
    steps = split_steps(solution.text, prompt_format)
    if tuple(step.text for step in steps) == solution.steps:
        return [solution.text[: step.end] for step in steps[:-1]]
    return list(accumulate(step + prompt_format.step_separator for step in solution.steps[:-1]))
