"""Generated deduction problems, in the manner of ProntoQA (Saparov and He 2022, arXiv:2210.01240).

Unlike there, the wording does not give the answer away. Each problem has two chains of rules of one length, each with
an individual at its start. One ends in a property and the other in its negation. Both are drawn alike and shuffled
together, so only following a chain tells which of them the individual in question is on.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from stepward.config import LogicConfig
from stepward.data.generated.logic.statements import plural
from stepward.data.generated.logic.words import NAMES, PROPERTIES, made_up_nouns
from stepward.records import Problem, with_choices
from stepward.runtime.seeds import derive_seed

_CHOICES = ("True", "False")
_FORMS = {"bare plural": 6, "Every": 4, "Each": 4, "All": 1, "No": 1}  # of a rule, with their weights
_DISTRACTORS = {"property": 4, "subkind": 1, "dead end": 1}


@dataclass(frozen=True)
class _Phrase:
    """What is said of an individual or a kind."""

    word: str
    is_kind: bool = True
    is_negated: bool = False

    def singular(self) -> str:
        article = ("an " if self.word[0] in "aeiou" else "a ") * self.is_kind
        return "not " * self.is_negated + article + self.word

    def plural(self) -> str:
        return "not " * self.is_negated + (plural(self.word) if self.is_kind else self.word)


def logic_problems(config: LogicConfig, seed: int) -> list[Problem]:
    """Problems with worked proofs. `metadata["hops"]` is the number of rules that the shortest proof applies."""
    rng = random.Random(seed)
    return [_draw(rng.randint(config.min_hops, config.max_hops), config, rng) for _ in range(config.count)]


def _draw(hops: int, config: LogicConfig, rng: random.Random) -> Problem:
    nouns = made_up_nouns(2 * hops + config.distractors, rng)
    asked, *adjectives = rng.sample(PROPERTIES, 1 + config.distractors)
    name, other_name = rng.sample(NAMES, 2)
    lacks_it, statement_denies_it = rng.random() < 0.5, rng.random() < 0.5
    path = [*map(_Phrase, nouns[:hops]), _Phrase(asked, False, lacks_it)]
    other_path = [*map(_Phrase, nouns[hops : 2 * hops]), _Phrase(asked, False, not lacks_it)]

    needed, mirrored = ([_rule(kind.word, said, rng) for kind, said in pairwise(way)] for way in (path, other_path))
    rules = [*needed, *mirrored, *_distractors(nouns[: 2 * hops], nouns[2 * hops :], adjectives, rng)]
    facts = [_fact(name, path[0]), _fact(other_name, other_path[0])]
    context = " ".join([*rng.sample(rules, len(rules)), *rng.sample(facts, len(facts))])
    statement = _fact(name, _Phrase(asked, False, statement_denies_it))
    question = with_choices(f"{context}\nIs the following statement true or false? {statement}", _CHOICES)

    answer = "A" if lacks_it == statement_denies_it else "B"
    proof = [line for rule, said in zip(needed, path[1:], strict=True) for line in (rule, _fact(name, said))]
    if config.verdict_step:
        proof.append(f'So "{statement.removesuffix(".")}" is {"true" if answer == "A" else "false"}.')
    solution = "\n".join([facts[0], *proof, f"Answer: {answer}"])
    return Problem(f"logic-{derive_seed(question):x}", question, answer, solution, _CHOICES, metadata={"hops": hops})


def _distractors(
    kinds: Sequence[str], nouns: Sequence[str], adjectives: Sequence[str], rng: random.Random
) -> Iterator[str]:
    """Each ties one of the chains' kinds to a word that no other rule has, so none makes a second proof."""
    for noun, adjective in zip(nouns, adjectives, strict=True):
        kind = rng.choice(kinds)
        match _weighted(_DISTRACTORS, rng):
            case "property":
                yield _rule(kind, _Phrase(adjective, False, rng.random() < 0.5), rng)
            case "subkind":
                yield _rule(noun, _Phrase(kind), rng)
            case _:
                yield _rule(kind, _Phrase(noun), rng)


def _rule(kind: str, said: _Phrase, rng: random.Random) -> str:
    match _weighted(_FORMS, rng):
        case "Every" | "Each" as word:
            return f"{word} {kind} is {said.singular()}."
        case "No" if said.is_negated:
            return f"No {kind} is {said.word}."
        case "All" if not said.is_negated:  # "All ... are not" would be ambiguous
            return f"All {plural(kind)} are {said.plural()}."
        case _:
            return f"{plural(kind).capitalize()} are {said.plural()}."


def _fact(name: str, said: _Phrase) -> str:
    return f"{name} is {said.singular()}."


def _weighted(weights: dict[str, int], rng: random.Random) -> str:
    return rng.choices(list(weights), list(weights.values()))[0]
