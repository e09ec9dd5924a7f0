"""Exact labels for deduction problems: a proof checker."""

from collections.abc import Iterable

from rewards.labellers.exact.claims import Answer, Assumption, Claim, Contradiction, Verdict, read_claims
from rewards.labellers.exact.judgement import Judgement
from stepward.data.generated.logic.statements import Deduction, Fact, Predicate, Rule, hops_from, predicates_of
from stepward.records import Solution


def judge_proof(problem: Deduction, solution: Solution) -> Judgement:
    """A step is right if all that it claims is given, or follows from the givens and from what was rightly derived.

    A wrong claim establishes nothing. Were it taken as written, one invented fact would make the rest of a proof free.
    """
    proof, labels = _Proof(problem), list[float | None]()
    for step in solution.steps:
        claims = read_claims(step, problem)
        labels.append(float(claims is not None and proof.accept_all(claims)))
    if solution.truncated and labels and not labels[-1]:
        labels[-1] = None  # it may have been cut in the middle of a word
    answers = read_claims(solution.answer or "", problem) or []
    return Judgement(labels, float(set(answers) == {Answer(problem.is_true)}), problem.conclusion in proof.facts)


class _Proof:
    """What has been established so far."""

    def __init__(self, problem: Deduction) -> None:
        self.problem, self.facts, self.rules = problem, set(problem.facts), set(problem.rules)
        self._quoted: list[Rule] = []  # the rules that the proof has stated, each once, the latest last
        self._supposed: list[Fact] = []  # an open assumption, and what has followed from it

    def accept_all(self, claims: list[Claim]) -> bool:
        """The claims of one step may come in any order, as in "X, because Y"."""
        while len(left := [claim for claim in claims if not self._accept(claim)]) < len(claims):
            claims = left
        return not left

    def _accept(self, claim: Claim) -> bool:
        match claim:
            case Rule():
                return self._accept_rule(claim)
            case Fact():
                return self._accept_fact(claim, may_use_unquoted=True)
            case Verdict(fact):  # with an unquoted rule, a guess would pass for the last hop
                return self._accept_fact(fact, may_use_unquoted=False)
            case Answer(is_true):
                return is_true == self.problem.is_true and self.problem.conclusion in self.facts
            case Assumption(fact):
                self._supposed = [fact]
                return True
            case Contradiction():
                return self._refute_assumption()

    def _accept_rule(self, rule: Rule) -> bool:
        """Joining two rules into one is a single inference, as is turning one into its contrapositive."""
        is_near = rule in self.rules or hops_from({rule.premise}, self.rules).get(rule.conclusion) in (1, 2)
        if not is_near and not self._follows({rule.premise}, rule.conclusion, may_use_unquoted=False):
            return False
        self.rules.add(rule)
        self._quoted = [*(other for other in self._quoted if other != rule), rule]
        return True

    def _accept_fact(self, fact: Fact, may_use_unquoted: bool) -> bool:
        def follows_from(facts: Iterable[Fact]) -> bool:
            return self._follows(predicates_of(fact.individual, facts), fact.predicate, may_use_unquoted)

        if follows_from(self.facts):
            self.facts.add(fact)
        elif self._supposed and follows_from([*self.facts, *self._supposed]):
            self._supposed.append(fact)
        else:
            return False
        return True

    def _refute_assumption(self) -> bool:
        if not any(~fact in self.facts or ~fact in self._supposed for fact in self._supposed):
            return False
        self.facts.add(~self._supposed[0])
        self._supposed = []
        return True

    def _follows(self, known: set[Predicate], goal: Predicate, may_use_unquoted: bool) -> bool:
        """By one rule, or by several if they are just the ones that were quoted last.

        Any earlier quotations will not do: a copy of the whole context would then prove whatever is true.
        """
        if goal in known:
            return True
        if may_use_unquoted and any({Rule(premise, goal), Rule(~goal, ~premise)} & self.rules for premise in known):
            return True
        longest = min(len(self._quoted), len(self.problem.rules))
        return any(hops_from(known, self._quoted[-count:]).get(goal) == count for count in range(1, longest + 1))
