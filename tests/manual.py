"""The README and the pages in docs/, read for their code and their links.

A fenced block may name a file after its language, as in `csv mine.csv`: it is then that file's text. A comment
`<!-- not run: WHY -->` before a block keeps it from being run. It is checked all the same.
"""

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
SHELLS = ("sh", "bash")


@dataclass(frozen=True)
class Block:
    language: str
    file: str | None
    text: str
    may_run: bool

    def commands(self):
        """The words of each line of a shell block, with `$(stepward path NAME)` as NAME."""
        text = re.sub(r"\$\(stepward path (\S+)\)", r"\1", self.text.replace("\\\n", " "))
        lines = [shlex.split(line, comments=True) for line in text.splitlines()] if self.language in SHELLS else []
        return [words for words in lines if words]


@dataclass(frozen=True)
class Page:
    path: Path

    def __str__(self):
        return self.path.name

    @cached_property
    def tokens(self):
        return MarkdownIt().enable("table").parse(self.path.read_text(encoding="utf-8"))

    def blocks(self):
        for before, token in pairwise(self.tokens):
            if token.type == "fence":
                language, _, file = token.info.partition(" ")
                yield Block(language, file or None, token.content, not before.content.startswith("<!-- not run:"))

    def spans(self):
        """Each piece of inline code, with the paragraph or cell that it is in."""
        return [(child.content, text) for child, text in self._inline() if child.type == "code_inline"]

    def inline_commands(self):
        return [span for span, _ in self.spans() if re.match(r"(stepward|accelerate|make) ", span)]

    def commands(self):
        """The words of each command, in a block or in a sentence."""
        in_blocks = [words for block in self.blocks() for words in block.commands()]
        return [*in_blocks, *map(shlex.split, self.inline_commands())]

    def links(self):
        return [target for child, _ in self._inline() if (target := child.attrs.get("href") or child.attrs.get("src"))]

    def anchors(self):
        headings = (token.content for before, token in pairwise(self.tokens) if before.type == "heading_open")
        return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}

    def _inline(self):
        return [(child, token.content) for token in self.tokens for child in token.children or ()]


PAGES = [Page(path) for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))]


def stepward_arguments(words):
    """What Stepward's command line gets from a command, in any of its three forms. None for another program."""
    for at, word in enumerate(words):
        is_program = all("=" in earlier or earlier == "srun" for earlier in words[:at])
        if word == "stepward" and (is_program or words[at - 1] == "-m"):
            return _until_redirection(words[at + 1 :])
        if word == "rl/ppo.py" and "launch" in words[:at]:
            return ["run", "--for", "ppo", *_until_redirection(words[at + 1 :])]
    return None


def _until_redirection(words):
    return words[: next((at for at, word in enumerate(words) if word in ("|", ">", "&", "&&")), None)]
