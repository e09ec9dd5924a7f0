"""The critic: the generator writes the weakest step anew and goes on from there. The better solution stays.

The step is sampled again and not asked to be corrected, which needs no model that follows instructions.
"""

from rewards.search.rounds import Search
from rewards.search.scored import ScoredSolution, best_solution
from stepward.config import FormatConfig
from stepward.config.values import Aggregate
from stepward.generation.generator import Task
from stepward.records import Problem
from stepward.steps import split_steps


def revise(problem: Problem, rounds: int, how: Aggregate, prompt_format: FormatConfig) -> Search[list[ScoredSolution]]:
    """The best solution so far, at first and after each round, with the tokens spent until then."""
    (best,) = yield [Task(problem)]
    history = [best]
    for _ in range(rounds):
        (revision,) = yield [Task(problem, _before_weakest_step(best, prompt_format))]
        best = best_solution([best, revision], how)
        history.append(best.with_cost_of([history[-1], revision]))
    return history


def _before_weakest_step(scored: ScoredSolution, prompt_format: FormatConfig) -> str:
    """The answer line does not count: after a slip it scores lowest of all, yet would only be written again."""
    text, scores = scored.solution.text, scored.step_scores or ()
    if scored.solution.answer is not None:
        scores = scores[:-1]
    weakest = scores.index(min(scores)) if scores else 0
    return text[: split_steps(text, prompt_format)[weakest - 1].end] if weakest else ""
