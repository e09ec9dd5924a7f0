"""A generator and reward models that follow a script, so that each strategy's right choice is known."""

import random
from dataclasses import dataclass

from rewards.search.sampler import ScoringSampler
from rewards.search.scored import ScoredSolution
from stepward.config import FormatConfig
from stepward.generation.generator import Task, read_solution
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem, Solution
from stepward.verifiers import MATH
from tests.parts import solution

PROBLEM = Problem("p", "q", "7")


@dataclass(frozen=True)
class Written:
    solution: Solution
    cost: int
    paused: bool


class Scripted:
    """Writes what `policy(question, begun, rng)` says, until a text does not end its line. A token is a character."""

    prompt_format, verifier = FormatConfig(), MATH

    def __init__(self, policy):
        self.policy, self.calls, self.tokens = policy, [], 0

    def solve(self, tasks, n, decoding, seed, desc=None):
        tasks = [task if isinstance(task, Task) else Task(task) for task in tasks]
        self.calls.append(tasks)
        rng = random.Random(seed)
        return [[self._write(task, rng) for _ in range(n)] for task in tasks]

    def _write(self, task, rng):
        text = task.begun + self.policy(task.problem.question, task.begun, rng)
        while text.endswith("\n") and not task.one_step:
            text += self.policy(task.problem.question, text, rng)
        self.tokens += len(text) - len(task.begun)
        return Written(
            read_solution(task.problem, text, self.prompt_format), len(text) - len(task.begun), text.endswith("\n")
        )


def in_turn(script):
    """For each way that a text has begun, what is written next each time. A script that runs out fails the test."""
    left = {begun: list(texts) for begun, texts in script.items()}
    return Scripted(lambda question, begun, rng: left[begun].pop(0))


class Judge:
    """A user's `StepScorer` or `OutcomeScorer`, whose opinion is `rule(question, steps)`."""

    def __init__(self, rule):
        self.rule, self.calls = rule, 0

    def score(self, questions, solutions):
        self.calls += 1
        return list(map(self.rule, questions, solutions))


def by_step(scores, default=0.5):
    return Judge(lambda question, steps: [scores.get(step, default) for step in steps])


def sampler(generator, prm=None, orm=None, seed=0):
    return ScoringSampler(generator, Decoding(), seed, prm, orm)


def scored(text, step_scores=None, orm_score=None, gold="7", question="q", tokens=10):
    return ScoredSolution(solution(text, question, gold), tokens, step_scores, orm_score)
