"""The generator on the test problems, before and after PPO, as the verifier judges it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rewards.labellers.exact import BUILT_IN, ExactLabeller
from rewards.labellers.registry import rule_based_labels
from rewards.lengths import score_what_fits
from rewards.scorers import StepScorer
from rl.monitoring.validation import proof_verdicts
from rl.rollouts.sampler import PolicySampler
from stepward.records import Problem, Solution
from stepward.runtime.resume_cache import resume_cached, start_cached
from stepward.utils.stats import accuracy_interval, mean_or_none, paired_difference

_EXAMPLES = 200


@dataclass(frozen=True)
class PolicyAnswers:
    """A solution to each problem at the training temperature, and a greedy one."""

    sampled: Sequence[Solution]
    greedy: Sequence[Solution]

    @classmethod
    def of(
        cls, sampler: PolicySampler, problems: Sequence[Problem], when: str, updates: Sequence[Mapping[str, Any]] = ()
    ) -> "PolicyAnswers":
        """A resumed stage finds them in its resume cache, where `when` and the curves tell the policies apart."""
        desc = f"ppo: {when}"
        both = (resume_cached if updates else start_cached)(
            (desc, problems, json.dumps(updates, sort_keys=True)), lambda: sampler.sample_and_greedy(problems, desc)
        )
        return cls(*(list(map(Solution.from_json, rows)) for rows in both))

    def figures(self, exact: ExactLabeller = BUILT_IN) -> dict[str, Any]:
        return _accuracy(self.sampled, exact) | {
            "greedy": _accuracy(self.greedy, exact),
            "answered": mean_or_none([solution.answer is not None for solution in self.sampled]),
            "steps": mean_or_none([len(solution.steps) for solution in self.sampled]),
            "lucky": false_positive_share(self.sampled, exact),
        }

    def gain_over(self, before: "PolicyAnswers", exact: ExactLabeller = BUILT_IN) -> dict[str, Any]:
        return _gain(self.sampled, before.sampled, exact) | {"greedy": _gain(self.greedy, before.greedy, exact)}


def false_positive_share(solutions: Sequence[Solution], exact: ExactLabeller = BUILT_IN) -> float | None:
    """Of the right answers whose steps can be checked at no cost, the share that has a wrong step."""
    labelled = [rule_based_labels(solution, exact) for solution in solutions if solution.is_correct]
    return mean_or_none([s.first_error is not None for s in labelled if any(label is not None for label in s.labels)])


def outcome(problems: Sequence[Problem], answers: Mapping[str, PolicyAnswers], exact: ExactLabeller) -> dict[str, Any]:
    """One test set's part of the summary. `answers` has the policies "before", "after" and "last"."""
    return {when: found.figures(exact) for when, found in answers.items()} | {
        "gain": answers["after"].gain_over(answers["before"], exact),
        "by_steps": accuracy_by_steps(problems, answers, exact),
    }


def accuracy_by_steps(
    problems: Sequence[Problem], answers: Mapping[str, PolicyAnswers], exact: ExactLabeller = BUILT_IN
) -> list[dict[str, Any]]:
    """A row for each number of steps needed, because stopping early looks like a gain when all are pooled."""
    rows = defaultdict(list)
    for row, problem in enumerate(problems):
        if (steps := problem.steps_needed) is not None:
            rows[steps].append(row)

    def figures(group: list[int]) -> dict[str, Any]:
        solutions = {when: [found.sampled[row] for row in group] for when, found in answers.items()}
        proofs = {when: mean_or_none(proof_verdicts(found, exact)) for when, found in solutions.items()}
        accuracies = {when: mean_or_none(_verdicts(found)) for when, found in solutions.items()}
        return accuracies | ({} if None in proofs.values() else {"valid_proofs": proofs})

    return [{"steps": steps, "count": len(group)} | figures(group) for steps, group in sorted(rows.items())]


def examples(
    problems: Sequence[Problem], before: PolicyAnswers, after: PolicyAnswers, prm: StepScorer | None
) -> list[dict[str, Any]]:
    """The first problems with both their solutions, for the report."""

    def rows(answers: PolicyAnswers) -> list[dict[str, Any]]:
        shown = answers.sampled[:_EXAMPLES]
        scores: list[Any] = [None] * len(shown)
        if prm:
            scores = [None if too_long else row for row, too_long in zip(*score_what_fits(prm, shown), strict=True)]
        return [asdict(solution) | {"step_scores": row} for solution, row in zip(shown, scores, strict=True)]

    return [
        {
            "problem_id": problem.id,
            "question": problem.full_question,
            "gold": problem.answer,
            "before": was,
            "after": now,
        }
        for problem, was, now in zip(problems[:_EXAMPLES], rows(before), rows(after), strict=True)
    ]


def verdict_rows(
    problems: Sequence[Problem], answers: Mapping[str, PolicyAnswers], exact: ExactLabeller
) -> list[dict[str, Any]]:
    """Which policy got each test problem right, and with a valid proof, so that two runs can be paired."""
    columns = {when: found.sampled for when, found in answers.items()} | {"greedy": answers["after"].greedy}
    columns |= {f"greedy_{when}": found.greedy for when, found in answers.items() if when != "after"}

    def verdicts(row: int) -> dict[str, Any]:
        proofs = {name: exact.is_valid_proof(solutions[row]) for name, solutions in columns.items()}
        is_correct = {name: solutions[row].is_correct for name, solutions in columns.items()}
        return is_correct | ({} if None in proofs.values() else {"valid_proofs": proofs})

    return [
        {
            "problem_id": problem.id,
            "question": problem.full_question,
            "gold": problem.answer,
            "steps": problem.steps_needed,
        }
        | verdicts(row)
        for row, problem in enumerate(problems)
    ]


def _accuracy(solutions: Sequence[Solution], exact: ExactLabeller) -> dict[str, Any]:
    proofs = proof_verdicts(solutions, exact)
    return accuracy_interval(_verdicts(solutions)) | ({"valid_proofs": mean_or_none(proofs)} if proofs else {})


def _gain(solutions: Sequence[Solution], earlier: Sequence[Solution], exact: ExactLabeller) -> dict[str, Any]:
    gain: dict[str, Any] = paired_difference(_verdicts(solutions), _verdicts(earlier))
    if proofs := proof_verdicts(solutions, exact):
        gain["valid_proofs"] = paired_difference(proofs, proof_verdicts(earlier, exact))
    return gain


def _verdicts(solutions: Sequence[Solution]) -> list[float]:
    return [float(solution.is_correct) for solution in solutions if solution.is_correct is not None]
