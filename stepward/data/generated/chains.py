"""Arithmetic chains such as `47+8-3`: generated problems in which every step can be checked."""

import random
import re
from dataclasses import dataclass

from stepward.config import ChainsConfig
from stepward.errors import InputError
from stepward.records import Problem, last_message

_CHAIN = re.compile(r"\d{1,9}(?:[+-]\d{1,9})+")


@dataclass(frozen=True)
class Chain:
    start: int
    changes: tuple[int, ...]

    @classmethod
    def parse(cls, question: str) -> "Chain | None":
        if not _CHAIN.fullmatch(question := last_message(question)):
            return None
        start, *changes = map(int, re.findall(r"[+-]?\d+", question))
        return cls(start, tuple(changes))

    @property
    def question(self) -> str:
        return f"{self.start}" + "".join(f"{change:+d}" for change in self.changes)

    @property
    def answer(self) -> int:
        return self.start + sum(self.changes)


def chain_problems(config: ChainsConfig, seed: int) -> list[Problem]:
    """Distinct chains, each with a worked solution that slips as often as the config says."""
    rng = random.Random(seed)
    problems: dict[str, Problem] = {}
    for _ in range(20 * config.count):
        chain = _draw(rng.randint(config.min_operations, config.max_operations), rng)
        problem = Problem(chain.question, chain.question, str(chain.answer), _work(chain, config, rng))
        problems.setdefault(problem.id, problem)
        if len(problems) == config.count:
            return list(problems.values())
    raise InputError(
        f"data.chains.count is {config.count}, but only {len(problems)} distinct chains were found. "
        "Lower it, or raise data.chains.max_operations."
    )


def _draw(operations: int, rng: random.Random) -> Chain:
    """A chain whose running total keeps two digits."""
    start = total = rng.randint(10, 99)
    changes = []
    for _ in range(operations):
        changes.append(rng.choice([c for c in range(-9, 10) if c and 10 <= total + c <= 99]))
        total += changes[-1]
    return Chain(start, tuple(changes))


def _work(chain: Chain, config: ChainsConfig, rng: random.Random) -> str:
    """A line an operation. A slip changes the units digit and forgets the tens."""
    lines, total = [], chain.start
    for change in chain.changes:
        result = total + change
        if rng.random() < (config.carry_slip if change > 0 else config.borrow_slip):
            result = total // 10 * 10 + result % 10
        lines.append(f"{total}{change:+d}={result}")
        total = result
        while config.idle_rate and rng.random() < config.idle_rate:
            lines.append(f"{total}={total}")
    return "\n".join([*lines, f"Answer: {total}"])
