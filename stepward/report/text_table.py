"""A table of plain text, written as Markdown or LaTeX. Its text stays text in both."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from stepward.utils.terminal import printable

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    **{character: f"{{{character}}}" for character in "[]*`"},  # no option of \\, and no ligature
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "−": "$-$",
}


@dataclass(frozen=True)
class TextTable:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def markdown_grid(table: TextTable) -> str:
    header, *rows = (" | ".join(map(_markdown, row)) for row in (table.header, *table.rows))
    return f"| {header} |\n{'|---' * len(table.header)}|\n" + "".join(f"| {row} |\n" for row in rows)


def as_markdown(table: TextTable) -> str:
    return f"## {_markdown(table.title)}\n\n{markdown_grid(table)}\n{_markdown(table.note)}".rstrip() + "\n"


def as_latex(table: TextTable) -> str:
    """It needs the package booktabs."""
    header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows))
    caption = _latex(f"{table.title}. {table.note}".strip())
    opening = [r"\begin{table}", r"\centering\small", rf"\caption{{{caption}}}"]
    grid = [rf"\begin{{tabular}}{{l{'r' * (len(table.header) - 1)}}}", r"\toprule", header, r"\midrule", *rows]
    return "\n".join([*opening, *grid, r"\bottomrule", r"\end{tabular}", r"\end{table}", ""])


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", _one_line(text))


def _latex(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", _one_line(text).translate(str.maketrans(_LATEX))).replace("–", "--")


def _one_line(text: str) -> str:
    return printable(text).replace("\n", r"\n")
