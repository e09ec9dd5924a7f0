r"""Finding `\boxed{...}`, whose braces nest."""

import re
from dataclasses import dataclass

BOX = re.compile(r"\\(?:boxed|fbox)(?![a-zA-Z])\s*")
_BRACE = re.compile(r"\\.|[{}]")  # an escaped brace is matched whole, and so never counted
_UNBRACED = re.compile(r"(?:[^\s$\\]|\\[^\s)\]])*")


@dataclass(frozen=True)
class Group:
    """The argument of a LaTeX command, and the index just after it."""

    content: str
    end: int


def read_group(text: str, start: int) -> Group | None:
    """The argument that begins at `start`, with or without braces. None if it never closes."""
    if not text.startswith("{", start) and (bare := _UNBRACED.match(text, start)):
        return Group(bare[0].rstrip(".,"), bare.end())
    depth = 0
    for brace in _BRACE.finditer(text, start):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return Group(text[start + 1 : brace.start()].strip(), brace.end())
    return None


def last_boxed(text: str) -> str | None:
    """The content of the last box. None if there is none, or if it is empty or cut off."""
    starts = [box.end() for box in BOX.finditer(text)]
    group = read_group(text, starts[-1]) if starts else None
    return group.content if group and group.content else None
