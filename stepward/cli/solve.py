"""The `solve` command."""

from collections.abc import Sequence
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from rewards.search.scored import ScoredSolution, TreeNode
from selection.needs import check_request
from stepward.config import Config
from stepward.config.selection import Strategy
from stepward.run import Run
from stepward.utils.terminal import console, printable


def solve(question: str, strategy: Strategy, config: Config, folder: Path) -> None:
    check_request(run := Run(config, folder), question, strategy)
    from selection.answerer import Answerer  # it imports torch

    answerer = Answerer(run)
    scored = answerer.solve(question, strategy)
    screen, solution = console(), scored.solution
    if scored.tree:
        screen.print(tree_lines(scored.tree, answerer.threshold))
        screen.print()
    screen.print(step_lines(scored, answerer.threshold))
    missing = "none; the solution was cut at sampling.response_length" if solution.truncated else "none was stated"
    screen.print(f"\nAnswer: {printable(solution.answer or missing)}", style="bold", soft_wrap=True)
    scores = {"PRM score": scored.prm_score(config.select.aggregate), "ORM score": scored.orm_score}
    facts = [f"{name} {score:.2f}" for name, score in scores.items() if score is not None]
    screen.print(", ".join([f"By {strategy}", f"{scored.tokens} generated tokens", *facts]), soft_wrap=True)


def step_lines(scored: ScoredSolution, threshold: float | None) -> Table:
    """Each step beside its score. A word gives the verdict too, for where there is no colour."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for index, step in enumerate(scored.solution.steps):
        if scored.step_scores is None or threshold is None:
            grid.add_row("unscored", Text(printable(step)))
        else:
            score = scored.step_scores[index]
            verdict, colour = _verdict(score, threshold)
            grid.add_row(verdict, Text(printable(step)), style=colour)
    return grid


def tree_lines(nodes: Sequence[TreeNode], threshold: float | None) -> Table:
    """A line for each step of a search, below its parent. Only a fork indents, so that a deep tree still fits."""
    grid = Table("score", "visits", "value", "step (* is the chosen path)", box=None, pad_edge=False)
    for column in grid.columns[:-1]:
        column.no_wrap = True
    indents = {0: ""}  # by depth, what stands before the lines below the latest step there
    for at, node in enumerate(nodes):
        after_subtree = next((other for other in nodes[at + 1 :] if other.depth <= node.depth), None)
        has_next = after_subtree is not None and after_subtree.depth == node.depth
        is_first = at == 0 or nodes[at - 1].depth < node.depth
        branch, below = ("├ ", "│ ") if has_next else ("", "") if is_first else ("└ ", "  ")
        indents[node.depth] = indents[node.depth - 1] + below
        step = Table.grid(Column(no_wrap=True), Column(overflow="fold"))
        marks = ("* " if node.chosen else "  ") + indents[node.depth - 1] + branch
        step.add_row(Text(marks), Text(printable(node.step) or "(end)"))
        verdict, colour = ("", "") if node.score is None or threshold is None else _verdict(node.score, threshold)
        style = f"bold {colour}" if node.chosen else colour
        grid.add_row(verdict, str(node.visits), f"{node.value:.2f}", step, style=style)
    return grid


def _verdict(score: float, threshold: float) -> tuple[str, str]:
    """The score with its word, and their colour."""
    return (f"{score:.2f} ok", "green") if score >= threshold else (f"{score:.2f} DOUBT", "red")
