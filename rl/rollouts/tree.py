"""Tree rollouts: the PRM decides which steps the sampling goes on from. `rl/learning/tree_credit.py` credits them."""

from collections.abc import Sequence
from dataclasses import replace

from rewards.lengths import checked_scores
from rewards.scorers import StepScorer, threshold_of
from rewards.search.rounds import Search, run_searches
from rewards.search.scored import ScoredSolution, with_closed_steps
from rewards.search.siblings import Tree, add_step, draw_until_passed, response_of
from rewards.search.tree import Node
from rl.reward.mix import Reward
from rl.reward.token_rewards import step_end_indices
from rl.rollouts.batch import Batch, RolloutContext
from rl.rollouts.forest import Forest
from stepward.config import PPOConfig
from stepward.generation.generator import Generator, Sample, Task
from stepward.models.engine.prefix_cache import prefix_caching
from stepward.models.engine.sampling import Completion
from stepward.records import Problem, Solution
from stepward.runtime.seeds import derive_seed
from stepward.runtime.stopwatch import timed


def tree_rollouts(context: RolloutContext) -> Batch:
    """The reward judges the paths' ends, and the curves describe the path on which each search ended."""
    config, reward = context.schedule.config, context.reward
    if reward.prm is not None and config.searches(reward.config):
        forest = Forest(_searched(context, reward.prm))
        measured = [_path(tree, tree.last) for tree in forest.trees]
    else:
        measured, n = context.sample(), config.num_generations
        scored = _with_scores(measured, context)
        groups = (scored[start : start + n] for start in range(0, len(scored), n))
        forest = Forest([_merged(group, context.sampler.generator) for group in groups], is_searched=False)
    scores = [_step_scores(node) for _, node in forest.ends]
    return Batch([_path(tree, node) for tree, node in forest.ends], measured, forest, scores)


def tree_search(problem: Problem, config: PPOConfig, reward: Reward, response_length: int) -> Search[Tree]:
    """The search that grows one tree of an update."""
    fixed_threshold = reward.config.clip_threshold
    threshold = threshold_of(reward.prm) if fixed_threshold is None else fixed_threshold
    max_tokens = config.tree.max_tokens or 2 * config.num_generations * response_length
    return draw_until_passed(problem, config.num_generations, config.tree.attempts, threshold, max_tokens)


def _searched(context: RolloutContext, prm: StepScorer) -> list[Tree]:
    config, generator = context.schedule.config, context.sampler.generator

    def expand(tasks: list[Task], number: int) -> list[ScoredSolution]:
        samples = generator.sample(tasks, 1, context.sampler.decoding, derive_seed(context.seed, number))
        solutions = [with_closed_steps(sample, generator.prompt_format) for sample in samples]
        distinct = list(dict.fromkeys(solutions))
        scores = dict(zip(distinct, checked_scores("prm", prm, distinct), strict=True))
        return [
            _scored(sample, solution, sample.cost - len(task.continues.tokens), tuple(scores[solution]))
            for task, sample, solution in zip(tasks, samples, solutions, strict=True)
        ]

    searches = [tree_search(p, config, context.reward, generator.response_length) for p in context.problems()]
    with (
        timed("searching", len(searches) * config.num_generations, is_indivisible=True),
        context.reward_models_in_use(),
        prefix_caching(config.tree.cache_tokens),
    ):
        return run_searches(searches, expand)


def _with_scores(samples: Sequence[Sample], context: RolloutContext) -> list[tuple[Sample, tuple[float, ...]]]:
    """Each whole response with its step scores, of which there are none without a PRM."""
    if (prm := context.reward.prm) is None or not context.reward.config.prm_weight:
        return [(sample, ()) for sample in samples]
    distinct = list(dict.fromkeys(sample.solution for sample in samples))
    with context.reward_models_in_use():
        scores = dict(zip(distinct, checked_scores("prm", prm, distinct), strict=True))
    return [(sample, tuple(scores[sample.solution])) for sample in samples]


def _merged(samples: Sequence[tuple[Sample, tuple[float, ...]]], generator: Generator) -> Tree:
    """Whole responses as a tree in which every step passes. They share a node for as long as their tokens agree."""
    root = Node()
    # A node keeps its first draw's score, so a response that was too long to score comes last.
    for sample, scores in sorted(samples, key=lambda scored: not any(scored[1])):
        node, tokens, logprobs = root, sample.completion.tokens, sample.completion.logprobs
        step_counts = {end + 1: count for count, end in enumerate(step_end_indices(sample, generator), 1)}
        for length, count in step_counts.items():
            prefix = sample
            if length < len(tokens):
                solution = replace(sample.solution, steps=sample.solution.steps[:count])
                prefix = Sample(
                    solution, sample.prompt, Completion(tokens[:length], logprobs[:length], False, paused=True)
                )
            node = add_step(node, _scored(prefix, prefix.solution, length, scores[:count]))
    return Tree(root, node, threshold=0)


def _scored(sample: Sample, solution: Solution, tokens: int, step_scores: tuple[float, ...]) -> ScoredSolution:
    return ScoredSolution(solution, tokens, step_scores, paused=sample.paused, response=sample)


def _step_scores(node: Node) -> list[float]:
    """With 0 for a step that was only begun."""
    scores = (node.sample and node.sample.step_scores) or ()
    return [*scores, *[0.0] * (len(response_of(node).solution.steps) - len(scores))]


def _path(tree: Tree, end: Node) -> Sample:
    """A path that the search gave up has no answer, whatever its rejected last step says."""
    sample = response_of(end)
    if tree.is_solution(end):
        return sample
    is_correct = None if sample.solution.is_correct is None else False  # None stands for a problem with no gold
    solution = replace(sample.solution, answer=None, is_correct=is_correct)
    return replace(sample, solution=solution.with_context(sample.solution.problem))
