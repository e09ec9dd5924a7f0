"""Stricter labels for deduction problems: a true step is wrong too, unless it brings the proof nearer its end."""

from dataclasses import replace
from functools import lru_cache

from rewards.labellers.exact.claims import Answer, Claim, Verdict, read_claims
from stepward.data.generated.logic.statements import (
    Deduction,
    Fact,
    Predicate,
    Rule,
    hops_from,
    parse_deduction,
    predicates_of,
)
from stepward.records import LabelledSolution


def without_detours(solution: LabelledSolution) -> LabelledSolution:
    """Exact labels that end at the first wrong step or detour. Other problems than deductions keep theirs."""
    if (problem := parse_deduction(solution.question)) is None:
        return solution
    route, labels = _Route(problem), list[float | None]()
    for step, label in zip(solution.steps, solution.labels, strict=True):
        labels.append(label and float(route.advances(read_claims(step, problem) or [])))
        if not labels[-1]:
            break
    return replace(solution, labels=(*labels, *(None for _ in solution.steps[len(labels) :])))


@lru_cache(1024)
def _depths_on_shortest_proofs(problem: Deduction) -> dict[Predicate, int]:
    goal = problem.conclusion.predicate
    hops = hops_from(predicates_of(problem.conclusion.individual, problem.facts), problem.rules)
    return {
        predicate: depth
        for predicate, depth in hops.items()
        if hops_from({predicate}, problem.rules).get(goal) == hops[goal] - depth
    }


class _Route:
    """The shortest proofs of a problem, and how far along them a solution has come."""

    def __init__(self, problem: Deduction) -> None:
        self._conclusion, self._depths = problem.conclusion, _depths_on_shortest_proofs(problem)
        self._reached, self._said = 0, set[Claim]()

    def advances(self, claims: list[Claim]) -> bool:
        """Whether one of a step's claims, which are all true, is new and next on the way."""
        new = [claim for claim in claims if claim not in self._said and self._is_next(claim)]
        self._said.update(claims)
        self._reached = max([self._reached, *(self._depth(claim) for claim in new if isinstance(claim, Fact))])
        return bool(new)

    def _is_next(self, claim: Claim) -> bool:
        match claim:
            case Fact():
                return self._depth(claim) >= self._reached
            case Rule(premise, conclusion):
                links = (premise, conclusion), (~conclusion, ~premise)
                return any(self._depths.get(a) == self._reached < self._depths.get(b, 0) for a, b in links)
            case Verdict():
                return claim.fact == self._conclusion
        return isinstance(claim, Answer)

    def _depth(self, fact: Fact) -> int:
        return self._depths.get(fact.predicate, -1) if fact.individual == self._conclusion.individual else -1
