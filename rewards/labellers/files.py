"""Label files in a run: the one that is learned from, and the one that a labeller is measured against."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

from rewards.labellers.exact import ExactLabeller
from stepward.data.readers import read_labels
from stepward.data.repeats import question_key, split_keys
from stepward.errors import InputError
from stepward.records import LabelledSolution, Problem, Solution, last_message
from stepward.run import Run
from stepward.runtime.seeds import derive_seed
from stepward.verifiers import MATH


def gold_problems(run: Run, solutions: Iterable[Solution]) -> dict[str | Solution, Problem]:
    """By a solution's question, the run's problem that asks the same and that the verifier can judge.

    A label file may give a conversation's last message alone, which several problems may share. A solution to one
    of those is a key itself.
    """
    judged = [problem for problem in run.problems.all if run.verifier.can_judge(problem)]
    by_text = {p.question: p for p in judged} | {p.full_question: p for p in judged}
    by_key = {question_key(text): problem for text, problem in by_text.items()}
    by_id = {(problem.id, problem.question): problem for problem in judged}
    found: dict[str | Solution, Problem] = {}
    for solution in solutions:
        if problem := by_text.get(solution.question) or by_key.get(question_key(solution.question)):
            found[solution.question] = problem
            if (same_id := by_id.get((solution.problem_id, solution.question), problem)) is not problem:
                found[solution] = same_id
    return found


def file_labels(run: Run) -> tuple[list[LabelledSolution], dict[str, int]]:
    """The labels of `label.file` that may be learned from, and how many rows were left out for each reason.

    Synthetic negatives are built anew: those in the file may hold steps of problems that this run holds out.
    """
    config, splits = run.config.label, run.problems
    held_out = [*splits.test, *splits.validation, *chain(*splits.more_tests.values())]
    test = {
        *split_keys([*held_out, *splits.train])[: len(held_out)],
        *(question_key(p.full_question) for p in held_out),
    }
    rows = read_labels(str(config.file), alternatives=config.alternatives)
    real = [solution for solution in rows if solution.made is None]
    kept = [s for s in real if test.isdisjoint(map(question_key, (s.question, last_message(s.question))))]
    if not kept:
        raise InputError(
            f"label.file {config.file} has nothing to learn from: {len(real)} of its {len(rows)} rows solve this run's "
            "test or validation problems, and any others are synthetic negatives. Use other labels, or another "
            "data.test."
        )
    return _graded(run, kept), {"test": len(real) - len(kept), "made": len(rows) - len(real)}


def reference_labels(run: Run) -> list[LabelledSolution]:
    """A sample of those solutions in `label.reference` that the run's labeller can label. A larger limit extends it."""
    config = run.config.label
    usable = [s for s in read_labels(str(config.reference), split="test") if s.made is None and s.steps]
    lack, fix = "has steps", "Choose another file"
    if "exact" in config.labellers():
        exact = ExactLabeller.of(run)
        usable = [solution for solution in usable if exact.judges(solution.question)]
        lack, fix = 'solves a problem that the labeller "exact" can judge', "Choose another label.labeller"
    elif "rollout" in config.labellers():
        problems = gold_problems(run, usable)
        # The file's own verdict on the answer is what rollouts are compared with, so they must not start from it.
        usable = [replace(solution, is_correct=None) for solution in usable if solution.question in problems]
        lack = "solves a problem of this run, whose gold answer rollouts need"
        fix = "Name those problems as data.test, with a data.test_limit that keeps them"
    if not usable:
        raise InputError(f"No row of label.reference {config.reference} {lack}. {fix}, or remove label.reference.")
    random.Random(derive_seed(run.config.data.seed, "reference")).shuffle(usable)
    return _graded(run, usable[: config.reference_limit])


def _graded(run: Run, solutions: Sequence[LabelledSolution]) -> list[LabelledSolution]:
    """The run's verifier judges the solutions that the file does not. Under `math` they must state an answer."""
    problems = gold_problems(run, solutions)
    unjudged = [s for s in solutions if s.is_correct is None and s.question in problems]
    unjudged = [s for s in unjudged if s.answer is not None or run.verifier is not MATH]
    grades = run.verifier.grade([problems.get(s, problems[s.question]) for s in unjudged], [s.text for s in unjudged])
    verdicts = {solution: grade.is_correct for solution, grade in zip(unjudged, grades, strict=True)}
    return [replace(s, is_correct=verdicts[s]) if s in verdicts else s for s in solutions]
