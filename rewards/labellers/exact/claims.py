"""What a step of a proof claims, read from its English."""

import re
from dataclasses import dataclass
from functools import lru_cache

from stepward.data.generated.logic.statements import Deduction, Fact, Statement, normalised, parse_statement


@dataclass(frozen=True)
class Verdict:
    """A fact put as "the statement is false"."""

    fact: Fact


@dataclass(frozen=True)
class Answer:
    is_true: bool


@dataclass(frozen=True)
class Assumption:
    fact: Fact


@dataclass(frozen=True)
class Contradiction:
    pass


Claim = Statement | Verdict | Answer | Assumption | Contradiction

_MARKUP = re.compile(r"""\\(?:boxed|text(?:bf)?)|^\s*[-•]|[*_`#$"\u201c\u201d{}]|(?<!\w)'|'(?!\w)""", re.MULTILINE)
_PREAMBLE = re.compile(
    r"(?:let's|let us) think step by step|proof|solution"
    r"|we (?:need|want|have) to (?:show|prove|check|decide|determine) (?:whether|if|that) (?P<goal>.+)"
)
# Words that join claims or point to them, and claim nothing themselves.
_JOINTS = re.compile(
    r"""[,:;()→⇒∴]|[-=]>|\b(?:
        and|but|so|therefore|thus|hence|then|because|since|as|also|now|first|next|finally|however|consequently
        | (?:we\ (?:also\ )?(?:know|have|get|(?:can\ )?conclude|are\ (?:told|given))|it\ follows|(?:it\ is\ )?given
            | (?:this|that|which)\ (?:means|implies|shows)|the\ fact)(?:\ that)?
        | (?:(?:by|from|using)\ )?(?:the\ )?
            (?:steps?|rules?|facts?|premises?|context|conclusion|modus\ (?:ponens|tollens)|contraposition|\d+)
        | (?:the\ )?(?:final\ |correct\ )?answer(?:\ is)?|option
    )\b""",
    re.VERBOSE,
)
_CONTRADICTION = re.compile(
    r"(?:(?:this|that|which) )?(?:(?:is )?(?:a )?contradiction|contradicts(?: with)?(?: (.+))?)"
)
_VERDICT = re.compile(r"(?:the (?:statement|claim)(?: that)? ?)?(?P<about>.*?) is (?P<truth>true|false)")


@lru_cache(16_384)  # a search has a prefix judged again with each step after it
def read_claims(step: str, problem: Deduction) -> list[Claim] | None:
    """None if some part of the step is not understood, or if it neither claims anything nor announces the proof."""
    claims: list[Claim] = []
    has_preamble = False
    for sentence in re.split(r"[.!?\n]", _MARKUP.sub(" ", step)):
        sentence = normalised(sentence)
        if _is_preamble(sentence, problem):
            has_preamble = True
            continue
        subject = ""  # with its verb, for a clause that leaves them out, as in "Ada is a blomp and not tall"
        for clause in filter(None, map(str.strip, _JOINTS.split(sentence))):
            clause = re.sub(r"^(?:he|she|it) is ", f"{problem.statement.individual} is ", clause)
            completed = subject + re.sub(r"^(?:(?:which|who) )?(?:is|are) ", "", clause)
            if found := _read_clause(clause, problem):
                subject = opening[0] if (opening := re.match(r".* (?:is|are) ", clause)) else ""
            elif not (found := _read_clause(completed, problem)):
                return None
            claims += found
    return claims if claims or has_preamble else None


def _is_preamble(sentence: str, problem: Deduction) -> bool:
    if not (found := _PREAMBLE.fullmatch(sentence.strip(" :"))):
        return False
    goal = found["goal"]
    asks = goal in (None, "the statement is true or false")
    return asks or parse_statement(goal) in (problem.statement, ~problem.statement)


def _read_clause(clause: str, problem: Deduction) -> list[Claim]:
    """Empty if it is not understood."""
    if clause in problem.answers:
        return [Answer(problem.answers[clause])]
    if found := _CONTRADICTION.fullmatch(clause):
        other = _read_clause(found[1], problem) if found[1] else []
        return [*other, Contradiction()] if other or found[1] in (None, "the assumption", "our assumption") else []
    if found := re.fullmatch(r"(?:assume|suppose)(?: that)? (.+)", clause):
        return [Assumption(fact)] if isinstance(fact := parse_statement(found[1]), Fact) else []
    if found := _VERDICT.fullmatch(clause):
        fact = parse_statement(found["about"]) if found["about"] else problem.statement
        return [Verdict(fact if found["truth"] == "true" else ~fact)] if isinstance(fact, Fact) else []
    statement = None if clause.startswith(("which ", "who ")) else parse_statement(clause)
    return [] if statement is None else [statement]
