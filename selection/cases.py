"""Problems where majority vote and best-of-N disagree, and false positives: right answers with a wrong step."""

from collections.abc import Iterator, Sequence
from typing import Any

from rewards.labellers.exact import BUILT_IN, ExactLabeller
from rewards.labellers.registry import rule_based_labels
from rewards.search.scored import ScoredSolution
from selection.strategies import PickRule, tally
from selection.trials import Trial
from stepward.config.values import Aggregate

KINDS = ("majority_wrong", "prm_wrong", "lucky")

Case = dict[str, Any]


def find_cases(
    trials: Sequence[Trial], how: Aggregate, threshold: float | None, exact: ExactLabeller = BUILT_IN
) -> list[Case]:
    """At most one case of a kind for a problem, the clearest first. `threshold` is the PRM's, if there is one."""
    cases = [
        case
        for trial in trials
        for case in (*_disagreement(trial, how), *_false_positive(trial, how, threshold, exact))
    ]
    return sorted(cases, key=lambda case: (KINDS.index(case["kind"]), -case["confidence"]))


def _disagreement(trial: Trial, how: Aggregate) -> Iterator[Case]:
    """The vote is confident when its answer has at least twice the votes of the PRM's."""
    pool, size = trial.pool, len(trial.pool.samples)
    if not size or pool.samples[0].step_scores is None:
        return
    picks = {role: pool.picks(PickRule(role, how), size)[0] for role in ("majority", "prm")}
    votes = tally(pool.answers, [1] * size)
    rows: list[dict[str, Any]] = [
        pool.samples[at].row(how, trial.problem.answer) | {"role": role, "votes": int(votes[at])}
        for role, at in picks.items()
    ]
    majority, prm = rows
    if prm["is_correct"] and not majority["is_correct"] and majority["votes"] >= 2 * prm["votes"]:
        yield _case("majority_wrong", trial, majority["votes"] / size, rows)
    if majority["is_correct"] and not prm["is_correct"]:
        yield _case("prm_wrong", trial, prm["prm_score"], rows)


def _false_positive(trial: Trial, how: Aggregate, threshold: float | None, exact: ExactLabeller) -> Iterator[Case]:
    right = {sample.solution.steps: sample for sample in trial.pool.samples if sample.solution.is_correct}
    slips = [(sample, *slip) for sample in right.values() if (slip := _wrong_step(sample, threshold, exact))]
    if slips:
        sample, step, found_by, confidence = max(slips, key=lambda slip: slip[-1])
        row = sample.row(how, trial.problem.answer) | {"role": "lucky"}
        yield _case("lucky", trial, confidence, [row]) | {"wrong_step": step, "found_by": found_by}


def _wrong_step(sample: ScoredSolution, threshold: float | None, exact: ExactLabeller) -> tuple[int, str, float] | None:
    """The index of the first wrong step, who found it, and how surely. The PRM does not overrule exact labels."""
    checked = rule_based_labels(sample.solution, exact)
    if checked.first_error is not None:
        return checked.first_error, checked.labeller, 1.0
    if checked.labeller == "exact" or threshold is None or sample.step_scores is None:
        return None
    rejected = ((at, "prm", 1 - score) for at, score in enumerate(sample.step_scores[:-1]) if score < threshold)
    return next(rejected, None)


def _case(kind: str, trial: Trial, confidence: float, solutions: list[dict[str, Any]]) -> Case:
    about = {"problem_id": trial.problem.id, "question": trial.problem.full_question, "gold": trial.problem.answer}
    return {"kind": kind, **about, "confidence": confidence, "solutions": solutions}
