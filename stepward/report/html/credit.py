"""One response, token by token, with the reward that each token got and the advantage that PPO learned from."""

from dataclasses import dataclass
from statistics import fmean

from stepward.report.html.cards import cut
from stepward.report.html.folder import Folder, Row
from stepward.report.words import is_number

MOST_TOKENS = 1_000


@dataclass(frozen=True)
class Token:
    text: str
    value: float
    strength: float  # from 0 to 1, beside the largest value of its kind


@dataclass(frozen=True)
class TokenLine:
    tokens: tuple[Token, ...]

    @property
    def total(self) -> float:
        return sum(token.value for token in self.tokens)

    @property
    def mean(self) -> float:
        return fmean(token.value for token in self.tokens)


def credit(folder: Folder) -> Row | None:
    found = folder.json("ppo/credit.json", dict)
    if not found.get("tokens"):
        return None
    # The end is kept, since the outcome's reward lands there.
    texts = [cut(text, 40) for text in found["tokens"][-MOST_TOKENS:]]
    rewards, advantages = (found[key][-MOST_TOKENS:] for key in ("rewards", "advantages"))
    return {
        "question": cut(found.get("question", "")),
        "update": found.get("update"),
        "rewards": _lines(texts, rewards),
        "advantages": _lines(texts, advantages),
        "table": list(zip(map(_spelled, texts), rewards, advantages, strict=True)),
        "left_out": len(found["tokens"]) - len(texts),
    }


def _lines(texts: list[str], values: list[float]) -> list[TokenLine]:
    largest = max((abs(value) for value in values if is_number(value)), default=0) or 1
    lines: list[list[Token]] = [[]]
    for text, value in zip(texts, values, strict=True):
        lines[-1].append(Token(_spelled(text), value, abs(value) / largest if is_number(value) else 0))
        if "\n" in text:
            lines.append([])
    return [TokenLine(tuple(line)) for line in lines if line]


def _spelled(text: str) -> str:
    """A line break or an end token has no ink, and yet it is where a reward lands."""
    return text.replace("\n", "↵") or "∎"
