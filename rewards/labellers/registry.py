"""The labellers by name. Each gives a labelled solution for every solution, in order, and a report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from rewards.labellers.agreement import agreement, consensus
from rewards.labellers.arithmetic import arithmetic_labels
from rewards.labellers.branch import branch_labels
from rewards.labellers.exact import BUILT_IN, ExactLabeller
from rewards.labellers.exact.detours import without_detours
from rewards.labellers.files import gold_problems
from rewards.labellers.outcome import outcome_labels, without_unsolved
from rewards.labellers.rollout import rollout_labels
from stepward.errors import InputError
from stepward.generation.generator import SamplingBackend
from stepward.records import LabelledSolution, Solution
from stepward.run import Run

Result = tuple[list[LabelledSolution], dict[str, Any]]


@dataclass(frozen=True)
class _Job:
    run: Run
    solutions: Sequence[Solution]
    seed: int
    generator: SamplingBackend | None
    keep_steps: bool


def label_solutions(
    run: Run,
    solutions: Sequence[Solution],
    seed: int,
    generator: SamplingBackend | None = None,
    keep_steps: bool = False,
) -> Result:
    """Apply the run's labeller. Rollouts come from `generator`, or else from the run's own.

    `keep_steps` stops a teacher from regrouping the steps.
    """
    return _LABELLERS[run.config.label.labeller](_Job(run, solutions, seed, generator, keep_steps))


def rule_based_labels(solution: Solution, exact: ExactLabeller = BUILT_IN) -> LabelledSolution:
    """Labels that need no model: exact ones where there are any, and else those of the solution's equations."""
    return exact.label(solution) or arithmetic_labels(solution)


def _exact(job: _Job) -> Result:
    exact = ExactLabeller.of(job.run)
    if unjudged := next((solution for solution in job.solutions if not exact.judges(solution.question)), None):
        raise InputError(
            f"{unjudged.question!r} is no arithmetic chain or deduction problem, so it has no exact labels. Remove "
            "that solution, or choose another label.labeller."
        )
    labelled = [found for solution in job.solutions if (found := exact.label(solution))]
    return list(map(without_detours, labelled)) if job.run.config.label.reject_detours else labelled, {}


def _arithmetic(job: _Job) -> Result:
    return list(map(arithmetic_labels, job.solutions)), {}


def _outcome(job: _Job) -> Result:
    return without_unsolved(list(map(outcome_labels, job.solutions))), {}


def _branch(job: _Job) -> Result:
    return branch_labels(job.solutions), {}


def _rollout(job: _Job) -> Result:
    config, generator = job.run.config.label, job.generator or job.run.load_generator()
    problems = gold_problems(job.run, job.solutions)
    labelled, tokens = rollout_labels(
        job.solutions, problems, generator, config.num_rollouts, job.run.decoding, job.seed, config.rollout
    )
    return labelled, {"tokens": tokens}


def _teacher(job: _Job) -> Result:
    from rewards.labellers.teacher import teacher_labels  # most runs have no teacher

    labelled, report = teacher_labels(job.run, job.solutions, group=False if job.keep_steps else None)
    return labelled, {"teacher": report}


def _consensus(job: _Job) -> Result:
    labellings: dict[str, list[LabelledSolution]] = {}
    report: dict[str, Any] = {}
    for name in job.run.config.label.consensus:
        labellings[name], labeller_report = _LABELLERS[name](replace(job, keep_steps=True))
        report |= labeller_report
    pairs = {f"{a} and {b}": agreement(labellings[a], labellings[b]) for a, b in combinations(labellings, 2)}
    return list(map(consensus, zip(*labellings.values(), strict=True))), report | {"agreement": pairs}


# "file" has no entry: it labels nothing, and the stage reads it.
_LABELLERS: dict[str, Callable[[_Job], Result]] = {
    "exact": _exact,
    "arithmetic": _arithmetic,
    "outcome": _outcome,
    "branch": _branch,
    "rollout": _rollout,
    "teacher": _teacher,
    "consensus": _consensus,
}
