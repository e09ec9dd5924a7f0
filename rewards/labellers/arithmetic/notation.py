"""From prose and LaTeX to the runs of mathematics in it, each with the words around it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

_GROUP = r"\{((?:[^{}]|\{[^{}]*\})*)\}"
_FRACTION = re.compile(rf"\\[dtc]?frac ?{_GROUP} ?{_GROUP}")
_DEEPEST_FRACTION = 3
_REWRITES = [
    (re.compile(pattern, re.MULTILINE), plain)
    for pattern, plain in (
        (r"[^\S\n]+", " "),
        (r"^ ?[-*•] ", ""),  # a bullet
        (r"(?<![\d)])\*\*|\*\*(?! ?[\d(])", ""),  # bold type, but not a power
        (r"\\(?:text|textbf|mathrm|mathbf|mbox) ?\{([^{}]*)\}", r" \1 "),
        (r"\{,\}|,\\!", ","),
        (r"\\\\|\\(?:begin|end)\{[a-z]+\*?\}|\\[\[\]]|\$\$", "\n"),
        (r"\\(?:left|right|boxed|displaystyle)\b|\\[()]|[&€£]|\\?\$|\^ ?(?:\\circ|\{\\circ\})|°", ""),
        (r"\\[,;:! ]|\\q?quad\b", " "),
        (r" +", " "),
        (r" \^", "^"),  # the power of a unit stays with it
        (r"\\%| percent\b", "%"),
        (r"\\(?:times|cdot)(?![a-z])|[×·⋅∗]", "*"),
        (r"\\div(?![a-z])|÷", " / "),
        (r"\\approx(?![a-z])", "≈"),
        (r"[−–]", "-"),
        (r"\*\*", "^"),
        (r"(?<=\d)(?=(?:[ckm]m|[km]g|ml|lbs?|oz|ft|mph|hrs?|mins?)\b)", " "),
        (r"(?<!\s)\s+(?=[=≈])|(?<=[=≈])\s+", " "),  # an equation may go on in the next line
        (r"(?<=[\w)%}]) [xX] (?=[\d(]|\.\d|\\[dt]?frac)|(?<=\d)[xX](?=\d)", " * "),
        (r"(?<![\d./^_])(\d+) ?\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"(\1+\2/\3)"),
        (r"(?<![\d./^_])(\d+) (\d+/\d+)", r"(\1+\2)"),
        (r"/ +(\d+/\d+)(?![\d.])", r"/ (\1)"),
        (r"(%|\d/\d+|\d\}) of (?=\d)", r"\1 * "),
    )
]
# "unknown" spoils the side of an equation that it stands in: a variable, a command, a clock time, "14, 400".
_TOKEN = re.compile(
    r"""(?P<unknown>(?<=\d)[a-zA-Z]+|\\[a-zA-Z]+|\b[A-Z]{2,3}\b|0\d+|(?<=\d),(?=\ \d{3}\b))
    |(?P<number>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:\ ?%)?)
    |(?P<word>(?:/\ ?)?(?:[a-zA-Z]{2,}(?:['’-][a-zA-Z]+)*|(?<=\ )[aI](?=\ [a-z]{2}))(?:\^[23]|\^\{[23]\})?)
    |(?P<operator>[-+*/^])
    |(?P<bracket>[(){}\[\]])
    |(?P<equals>(?<![<>!=])[=≈](?![>=]))
    |(?P<stop>\n|[;?]|(?<!\.)[.,:](?![\d.])|(?<![\d.])[,:])
    |\S""",
    re.VERBOSE | re.ASCII,
)
_LONGEST_UNIT = 4  # words, as in "3 cups of brown sugar + 2"
_JOINTS = frozenset({"and", "or", "so", "then", "but", "is", "are", "because", "since", "if", "when", "which"})
_NEAR = 4  # tokens


@dataclass(frozen=True)
class Token:
    kind: str  # the name of a group in _TOKEN
    text: str


@dataclass(frozen=True)
class Formula:
    """A run of tokens with no word in it."""

    tokens: tuple[Token, ...]
    before: tuple[Token, ...]  # the last few tokens of its clause
    units: tuple[str, ...]  # the words that were taken out of it
    after: tuple[str, ...]  # the first few words that follow it


def formulas(text: str) -> Iterator[Formula]:
    tokens = [Token(found.lastgroup or "unknown", found[0]) for found in _TOKEN.finditer(_plain(text))]
    for is_stop, clause in groupby(tokens, lambda token: token.kind == "stop"):
        if not is_stop:
            yield from _in_clause(list(clause))


def _plain(text: str) -> str:
    for pattern, plain in _REWRITES:
        text = pattern.sub(plain, text)
    for _ in range(_DEEPEST_FRACTION):
        text = _FRACTION.sub(r"((\1)/(\2))", text)
    return text


def _in_clause(clause: list[Token]) -> Iterator[Formula]:
    start = 0
    while start < len(clause):
        end, tokens, units = start, list[Token](), list[str]()
        while end < len(clause):
            if clause[end].kind != "word":
                tokens.append(clause[end])
                end += 1
            elif tokens and _is_unit(clause, end):
                units += (words := _words(clause, end))
                end += len(words)
            else:
                break
        if tokens:
            before = tuple(clause[max(0, start - _NEAR) : start])
            yield Formula(tuple(tokens), before, tuple(units), _words(clause, end))
        start = end + 1


def _words(clause: list[Token], start: int) -> tuple[str, ...]:
    near = clause[start : start + _LONGEST_UNIT]
    count = next((at for at, token in enumerate(near) if token.kind != "word"), len(near))
    return tuple(token.text.lstrip("/ ").lower() for token in near[:count])


def _is_unit(clause: list[Token], start: int) -> bool:
    """Whether the words from here stand between a value and the sign that follows it."""
    previous, words = clause[start - 1], _words(clause, start)
    if (end := start + len(words)) == len(clause) or not _JOINTS.isdisjoint(words):
        return False
    follows_value = previous.kind == "number" or previous.text == ")"
    return follows_value and (clause[end].kind in ("operator", "equals") or clause[end].text == ")")
