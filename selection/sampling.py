"""Sampling and scoring solutions in large batches, for pools and for searches."""

import time
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count, islice, pairwise
from typing import Any, Self, TypeVar

from rewards.scorers import OutcomeScorer, StepScorer, aggregate
from selection.scoring import score_solutions, tokens_read
from selection.strategies import Candidate
from selection.usage import Usage
from stepward.config.values import Aggregate
from stepward.generation.generator import SamplingBackend, Task
from stepward.models.engine.prefix_cache import prefix_caching
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem, Solution
from stepward.runtime.progress import progress_bar
from stepward.runtime.resume_cache import resume_cached
from stepward.runtime.seeds import derive_seed

Found = TypeVar("Found")
StepScores = dict[Solution, list[float] | None]


@dataclass(frozen=True)
class TreeNode:
    """A step in a search tree. A tree lists them depth first, so a step's parent is the last one that is less deep."""

    depth: int  # 1 for a first step
    step: str  # empty where the generator only ended the solution
    score: float | None  # the PRM's for this step
    visits: int  # samples of this step and of all below it
    value: float  # the mean of those samples' scores
    chosen: bool  # on the path to the solution that was returned


@dataclass(frozen=True)
class ScoredSolution:
    """A solution with its cost, and with the scores of the reward models that read it."""

    solution: Solution
    tokens: int  # generated to get it; for what a strategy returns, discarded ones too
    step_scores: tuple[float, ...] | None = None
    orm_score: float | None = None
    paused: bool = False  # a prefix, which a search may continue
    usage: Usage = field(default_factory=Usage)
    tree: tuple[TreeNode, ...] = field(default=(), repr=False)  # of the search that found it, for `mcts` and `dvts`

    def with_cost_of(self, samples: Sequence["ScoredSolution"]) -> Self:
        """The same solution, charged with all that was sampled to find it."""
        usage = sum((sample.usage for sample in samples), Usage())
        return replace(self, tokens=sum(sample.tokens for sample in samples), usage=usage)

    def prm_score(self, how: Aggregate = "mean") -> float | None:
        return None if self.step_scores is None else aggregate(self.step_scores, how)

    def candidate(self, how: Aggregate) -> Candidate:
        return Candidate(self.solution.answer, self.prm_score(how), self.orm_score)

    def row(self, how: Aggregate, gold: str | None) -> dict[str, Any]:
        """As the run's files hold it."""
        scores = {"step_scores": self.step_scores, "prm_score": self.prm_score(how), "orm_score": self.orm_score}
        return asdict(self.solution) | scores | {"gold": gold, "tokens": self.tokens}


# A search on one problem: it yields the tasks of a round, is sent one sample for each, and returns what it found.
Search = Generator[list[Task], list[ScoredSolution], Found]
# What a search returns: for each budget n, rising, its solution to each problem.
ByBudget = dict[int, list[ScoredSolution]]


@dataclass(frozen=True)
class ScoringSampler:
    """A generator, and the reward models that score all it writes."""

    generator: SamplingBackend
    decoding: Decoding
    seed: int
    prm: StepScorer | None = None
    orm: OutcomeScorer | None = None
    desc: str | None = None  # of the progress bars; None shows none
    prefix_cache_tokens: int = 0  # that each model keeps between the rounds of a search

    def named(self, part: str) -> Self:
        """The same sampler, whose progress bars also name this part of the work."""
        return replace(self, desc=self.desc and f"{self.desc}: {part}")

    def pools(self, problems: Sequence[Problem], n: int) -> list[list[ScoredSolution]]:
        samples = self._sample(problems, n, self.seed, self.desc)
        return [samples[start : start + n] for start in range(0, len(samples), n)]

    def run_batched(self, searches: Sequence[Search[Found]]) -> list[Found]:
        """Run searches side by side, so that a round is one call of the generator and one of each reward model."""
        found: dict[int, Found] = {}
        scored: StepScores = {}  # a search draws most steps many times, and the PRM reads each once
        asked = {index: next(search) for index, search in enumerate(searches)}
        with progress_bar(self.desc, len(searches), "search") as bar, prefix_caching(self.prefix_cache_tokens):
            for number in count(1):
                if not asked:
                    break
                # The seed changes by round, or a step that is asked for again would come out the same.
                tasks = [task for own in asked.values() for task in own]
                samples = iter(self._sample(tasks, 1, derive_seed(self.seed, number), scored=scored))
                for index, own in list(asked.items()):
                    try:
                        asked[index] = searches[index].send(list(islice(samples, len(own))))
                    except StopIteration as end:
                        found[index] = end.value
                        del asked[index]
                bar.set_postfix(round=number, refresh=False)
                bar.update(len(found) - bar.n)
        return [found[index] for index in range(len(searches))]

    def _sample(
        self,
        tasks: Sequence[Task | Problem],
        n: int,
        seed: int,
        desc: str | None = None,
        scored: StepScores | None = None,
    ) -> list[ScoredSolution]:
        """`scored` has the step scores from a search's earlier rounds, and gets the new ones. A pool passes none."""
        is_pool = scored is None
        scored = {} if scored is None else scored
        times = [time.monotonic()]
        groups = self.generator.solve(tasks, n, self.decoding, seed, desc and f"{desc}: sampling")
        attempts = [attempt for group in groups for attempt in group]
        solutions = [attempt.solution for attempt in attempts]
        times.append(time.monotonic())
        new = [solution for solution in dict.fromkeys(solutions) if solution not in scored]
        scored.update(zip(new, score_solutions("prm", self.prm, new, desc), strict=True))
        processes = [scored[solution] for solution in solutions]
        times.append(time.monotonic())
        outcomes = score_solutions("orm", self.orm, solutions, desc)
        times.append(time.monotonic())
        # Cached too, or what a resumed stage reads back would seem to have taken no time.
        shares = [(end - start) / len(attempts) for start, end in pairwise(times)]
        shares = resume_cached(("seconds", tasks, n, seed), lambda: shares)
        # In a pool a repeat counts too, since the smaller budgets pick from parts of it.
        lengths = dict(zip(new, tokens_read(self.prm, new), strict=True))
        prm_tokens = [lengths[solution] if is_pool else lengths.pop(solution, 0) for solution in solutions]
        read = zip(prm_tokens, tokens_read(self.orm, solutions), strict=True)
        usages = [Usage(*tokens, *shares) for tokens in read]
        return [
            ScoredSolution(own.solution, own.cost, None if steps is None else tuple(steps), outcome, own.paused, usage)
            for own, steps, outcome, usage in zip(attempts, processes, outcomes, usages, strict=True)
        ]
