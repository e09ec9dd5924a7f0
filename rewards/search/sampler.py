"""Sampling and scoring solutions in large batches, for pools and for searches."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

from rewards.scorers import OutcomeScorer, StepScorer
from rewards.search.rounds import Found, Search, run_searches
from rewards.search.scored import ScoredSolution, Usage, with_closed_steps
from rewards.search.scoring import score_solutions, tokens_read
from stepward.generation.generator import SamplingBackend, Task
from stepward.models.engine.prefix_cache import prefix_caching
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem, Solution
from stepward.runtime.resume_cache import resume_cached
from stepward.runtime.seeds import derive_seed

StepScores = dict[Solution, list[float] | None]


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
        """What each search finds. The processes of a launch share the work of each round."""
        scored: StepScores = {}  # a search draws most steps many times, and the PRM reads each once

        def expand(tasks: list[Task], number: int) -> list[ScoredSolution]:
            return self._sample(tasks, 1, derive_seed(self.seed, number), scored=scored)

        with prefix_caching(self.prefix_cache_tokens):
            return run_searches(searches, expand, self.desc)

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
        solutions = [with_closed_steps(attempt, self.generator.prompt_format) for attempt in attempts]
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
            ScoredSolution(solution, drawn.cost, None if steps is None else tuple(steps), orm, drawn.paused, usage)
            for drawn, solution, steps, orm, usage in zip(attempts, solutions, processes, outcomes, usages, strict=True)
        ]
