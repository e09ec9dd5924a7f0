"""The English of deduction problems, read as logic. It covers the generated problems and ProntoQA's."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from stepward.records import last_message


@dataclass(frozen=True)
class Predicate:
    """Being of a kind or having a property, or the negation of that."""

    word: str  # an adjective, or a kind's plural: unlike the singular, that follows from either form
    is_negated: bool = False

    def __invert__(self) -> "Predicate":
        return Predicate(self.word, not self.is_negated)


@dataclass(frozen=True)
class Fact:
    individual: str
    predicate: Predicate

    def __invert__(self) -> "Fact":
        return Fact(self.individual, ~self.predicate)


@dataclass(frozen=True)
class Rule:
    """Whatever the premise holds of, the conclusion holds of too."""

    premise: Predicate
    conclusion: Predicate


Statement = Fact | Rule

_PREDICATE = r"(?:not )?(?:an? )?\w+"
_REWRITES = (
    (r"\b(is|are)n['\u2019]t\b", r"\1 not"),
    (r"\b(?:cannot|can['\u2019]t|must not) be\b", "is not"),
    (r"\bmust (?:also )?be\b", "is"),
    (r"\b(is|are) (?:also|therefore|thus|indeed)\b", r"\1"),
    (rf"\bif (\w+) is ({_PREDICATE}),? (?:then )?(?:\1|it|he|she|they) (?:is|are)\b", r"everything that is \2 is"),
)
_QUESTION = re.compile(
    r"(?:context: )?(?P<context>.+\.) (?:question: )?"
    r"(?:is the following statement true or false\?|true or false[:?]) (?P<statement>[\w ]+)[.?](?P<rest>.*)"
)
_OPTION = re.compile(r"\b([a-z])[).:] ?(true|false)\b")


@dataclass(frozen=True)
class Deduction:
    """A problem whose statement the givens prove true or false."""

    facts: frozenset[Fact]
    rules: frozenset[Rule]
    statement: Fact
    is_true: bool
    answers: Mapping[str, bool] = field(hash=False)  # "true", "false", and the options' letters

    @property
    def conclusion(self) -> Fact:
        """What a proof has to arrive at."""
        return self.statement if self.is_true else ~self.statement


@lru_cache(4096)
def parse_deduction(question: str) -> Deduction | None:
    """None unless every sentence is understood, and the givens settle the statement without a contradiction."""
    question = last_message(question)
    if "true or false" not in question.lower() or not (parts := _QUESTION.fullmatch(normalised(question))):
        return None
    givens = [parse_statement(sentence.strip()) for sentence in parts["context"].removesuffix(".").split(".")]
    statement = parse_statement(parts["statement"])
    if None in givens or not isinstance(statement, Fact):
        return None
    facts = frozenset(given for given in givens if isinstance(given, Fact))
    rules = frozenset(given for given in givens if isinstance(given, Rule))
    entailed = hops_from(predicates_of(statement.individual, facts), rules)
    if any(~known in entailed for known in entailed) or not {statement.predicate, ~statement.predicate} & set(entailed):
        return None
    letters = {letter: word == "true" for letter, word in _OPTION.findall(parts["rest"])}
    return Deduction(facts, rules, statement, statement.predicate in entailed, {"true": True, "false": False} | letters)


def normalised(text: str) -> str:
    """In lower case, on one line, and with one wording for each verb and for conditionals."""
    text = " ".join(text.lower().split())
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    return text


def parse_statement(sentence: str) -> Statement | None:
    """What a normalised sentence without its full stop says, if it is a fact or a rule."""
    if found := re.fullmatch(rf"(?:everything|anything) that is ({_PREDICATE}) is ({_PREDICATE})", sentence):
        return Rule(_predicate(found[1]), _predicate(found[2]))
    if found := re.fullmatch(rf"(every|each|any|an?|no) (\w+)( thing)? is ({_PREDICATE})", sentence):
        premise = found[2] if found[3] else plural(found[2])
    elif found := re.fullmatch(rf"(?:(all|no) )?(\w+)( things)? are ({_PREDICATE})", sentence):
        premise = found[2]
    else:
        found = re.fullmatch(rf"(\w+) is ({_PREDICATE})", sentence)
        return Fact(found[1], _predicate(found[2])) if found else None
    conclusion = _predicate(found[4])
    return Rule(Predicate(premise), ~conclusion if found[1] == "no" else conclusion)


def plural(noun: str) -> str:
    if noun.endswith(("s", "x", "z", "sh", "ch")):
        return f"{noun}es"
    return re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"


def predicates_of(individual: str, facts: Iterable[Fact]) -> set[Predicate]:
    return {fact.predicate for fact in facts if fact.individual == individual}


def hops_from(known: Iterable[Predicate], rules: Collection[Rule]) -> dict[Predicate, int]:
    """All that follows from `known` by modus ponens and modus tollens, each with the fewest rules that it takes."""
    links = [link for r in rules for link in ((r.premise, r.conclusion), (~r.conclusion, ~r.premise))]
    hops, depth = dict.fromkeys(known, 0), 0
    while reached := [end for start, end in links if start in hops and end not in hops]:
        depth += 1
        hops |= dict.fromkeys(reached, depth)
    return hops


def _predicate(words: str) -> Predicate:
    *before, word = words.split()
    return Predicate(plural(word) if {"a", "an"} & set(before) else word, "not" in before)
