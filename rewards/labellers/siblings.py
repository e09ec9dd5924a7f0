"""Exact labels on the steps of searched trees, which are the steps that a PRM meets in tree rollouts.

Independent samples mostly go wrong early, so their labels say little about the end of a long solution.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rewards.judges import StepJudge
from rewards.labellers.registry import label_solutions
from rewards.scorers import threshold_of
from rewards.search.sampler import ScoringSampler
from rewards.search.siblings import Tree, draw_until_passed
from stepward.config.ppo import TreeConfig
from stepward.generation.generator import SamplingBackend
from stepward.records import SIBLING, LabelledSolution, Solution
from stepward.run import Run
from stepward.runtime.resume_cache import chunks


def sibling_labels(
    run: Run, solutions: Sequence[Solution], generator: SamplingBackend
) -> tuple[list[LabelledSolution], int]:
    """The rows of one tree for each problem of the solutions, and the tokens that were generated."""
    config, n = run.config, run.config.label.siblings
    questions = {solution.question for solution in solutions}
    problems = [problem for problem in run.problems.all if problem.full_question in questions]
    judge, trees = StepJudge("exact", config, problems), list[Tree]()
    limits = n, TreeConfig.attempts, threshold_of(judge), 2 * n * config.sampling.response_length
    for part, desc in chunks(problems, config.sampling.batch_size // n, "label: trees"):
        sampler = ScoringSampler(
            generator, run.decoding, run.seed("siblings"), judge, None, desc, TreeConfig.cache_tokens
        )
        trees += sampler.run_batched([draw_until_passed(problem, *limits) for problem in part])
    tokens = sum(node.draws * node.sample.tokens for tree in trees for node in tree.nodes if node.sample)
    return [row for tree in trees for row in _rows(run, tree)], tokens


def _rows(run: Run, tree: Tree) -> Iterator[LabelledSolution]:
    """The path on which the search ended, and then every other step. Each step has its label in one row only."""
    path = set(tree.last.ancestry())
    others = [node for node in tree.nodes if node not in path and node.parent and node.steps != node.parent.steps]
    solutions = {node.steps: node.sample.solution for node in [*others, tree.last] if node.sample and node.steps}
    for row in label_solutions(run, list(solutions.values()), seed=0)[0]:
        if row.steps == tree.last.steps:
            yield row if tree.last.is_finished else replace(row, is_correct=None, outcome_label=None)
        elif row.steps != tree.last.steps[: len(row.steps)]:
            labels = (*(None for _ in row.steps[1:]), row.labels[-1])
            yield replace(row, labels=labels, is_correct=None, outcome_label=None, labeller=SIBLING)
