"""What the strategies sampled for each problem, and the teacher's verdicts where there is no gold answer."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from rewards.search.sampler import ScoringSampler
from rewards.search.scored import ScoredSolution
from selection.pool import Pool
from selection.searches import SEARCHES, search
from stepward.config.selection import SelectConfig
from stepward.records import Problem, Solution


@dataclass(frozen=True)
class Trial:
    problem: Problem
    pool: Pool
    found: Mapping[tuple[str, int], ScoredSolution]  # by the searching strategy and its budget

    @property
    def needs_teacher(self) -> bool:
        return not self.pool.verifier.can_judge(self.problem)

    def solutions(self) -> Iterator[Solution]:
        return (scored.solution for scored in (*self.pool.samples, *self.found.values()))


def run_trials(sampler: ScoringSampler, problems: Sequence[Problem], config: SelectConfig) -> list[Trial]:
    verifier = sampler.generator.verifier
    needs_pool = not set(config.strategies) <= set(SEARCHES)
    pools = sampler.pools(problems, config.num_samples) if needs_pool else [[] for _ in problems]
    found = {
        (strategy, n): solutions
        for strategy in SEARCHES
        if strategy in config.strategies
        for n, solutions in search(strategy, sampler, problems, config).items()
    }
    return [
        Trial(problem, Pool(tuple(pools[index]), verifier), {key: solutions[index] for key, solutions in found.items()})
        for index, problem in enumerate(problems)
    ]


def judged(trials: Sequence[Trial], teacher: Callable[[list[Solution]], Sequence[bool | None]]) -> list[Trial]:
    """The trials, with the teacher's verdict as `is_correct` where the verifier cannot judge a problem."""
    unknown = list(dict.fromkeys(s for trial in trials if trial.needs_teacher for s in trial.solutions()))
    verdicts = dict(zip(unknown, teacher(unknown), strict=True)) if unknown else {}

    def with_verdict(scored: ScoredSolution) -> ScoredSolution:
        return replace(scored, solution=replace(scored.solution, is_correct=verdicts[scored.solution]))

    return [
        Trial(
            trial.problem,
            replace(trial.pool, samples=tuple(map(with_verdict, trial.pool.samples))),
            {key: with_verdict(scored) for key, scored in trial.found.items()},
        )
        if trial.needs_teacher
        else trial
        for trial in trials
    ]
