"""Accuracy by strategy and budget, and paired differences between strategies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from rewards.search.scored import Usage
from selection.pool import budgets
from selection.searches import SEARCHES
from selection.strategies import PickRule
from selection.trials import Trial
from stepward.config.selection import SelectConfig
from stepward.utils.stats import accuracy_interval, paired_difference


@dataclass(frozen=True)
class Result:
    """How a strategy did at one budget."""

    strategy: str
    n: int
    successes: tuple[float, ...]  # for each problem, the chance of a right answer
    tokens: float  # generated for a problem
    reward_tokens: float  # that the reward models read for a problem
    seconds: float  # for a problem
    variant: Mapping[str, str] = field(default_factory=dict)  # a setting that is there to be compared

    @property
    def name(self) -> dict[str, Any]:
        return {"strategy": self.strategy, **self.variant, "n": self.n}

    def row(self) -> dict[str, Any]:
        return {
            **self.name,
            **accuracy_interval(self.successes),
            "tokens": self.tokens,
            "reward_tokens": self.reward_tokens,
        }


class Comparison:
    """All strategies on the same problems."""

    def __init__(self, trials: Sequence[Trial], config: SelectConfig, trust: Mapping[int, float] | None = None) -> None:
        """`trust` is that of the calibrated vote at each budget."""
        self._trials, self._config, self._trust = trials, config, trust or {}
        samples = [sample for trial in trials for sample in trial.pool.samples]
        self._sample_cost = fmean([sample.tokens for sample in samples] or [0])
        self._pool_usage, self._pool_size = sum((sample.usage for sample in samples), Usage()), len(samples)
        self._picked: dict[tuple[PickRule, int], Result] = {}
        self.results = [result for name in dict.fromkeys(config.strategies) for result in self._curves(name)]

    def rows(self) -> list[dict[str, Any]]:
        return [result.row() for result in self.results]

    def timings(self) -> list[dict[str, Any]]:
        """Apart from the rows, which are the same in every run with the same seed."""
        return [result.name | {"seconds": result.seconds} for result in self.results]

    def differences(self) -> list[dict[str, Any]]:
        return [
            result.name
            | {"against": rival.strategy, "against_n": rival.n}
            | paired_difference(result.successes, rival.successes)
            for result in self.results
            for rival in self.rivals(result)
        ]

    def rivals(self, result: Result) -> Iterator[Result]:
        """`cot`, and the smallest vote that costs as much; for a search guided by the PRM, best-of-N too."""
        if result.n == 1 and result.strategy not in SEARCHES:
            return  # every pick among one is `cot`
        sizes = range(1, self._config.num_samples + 1)
        equal = next((n for n in sizes if n * self._sample_cost >= result.tokens), None)
        is_guided = result.strategy in SEARCHES and result.strategy in self._config.readers("prm")
        rivals = {"cot": 1, "majority": equal, "prm": equal if is_guided else None}
        for strategy, n in rivals.items():
            if n is not None and strategy != result.strategy and strategy in self._config.strategies:
                yield self._pick(strategy, n)

    def _curves(self, strategy: str) -> list[Result]:
        if strategy in SEARCHES:
            return [self._search(strategy, n) for name, n in self._trials[0].found if name == strategy]
        return [
            replace(self._pick(strategy, n, **variant), variant=variant)
            for variant in _variants(strategy, self._config)
            for n in ([1] if strategy == "cot" else budgets(self._config.num_samples))
        ]

    def _search(self, strategy: str, n: int) -> Result:
        found = [trial.found[strategy, n] for trial in self._trials]
        successes = tuple(float(bool(scored.solution.is_correct)) for scored in found)
        usage, kinds = sum((scored.usage for scored in found), Usage()), self._reads(strategy, {})
        tokens = fmean(scored.tokens for scored in found)
        return Result(
            strategy, n, successes, tokens, usage.reward_tokens(kinds) / len(found), usage.seconds(kinds) / len(found)
        )

    def _pick(self, strategy: str, n: int, **variant: Any) -> Result:
        trust = self._trust[n] if strategy == "calibrated" else 0
        rule = replace(PickRule(strategy, self._config.aggregate, self._config.weighted_by, trust), **variant)
        if (rule, n) not in self._picked:
            successes = tuple(trial.pool.success(rule, n) for trial in self._trials)
            usage, kinds, share = self._pool_usage, self._reads(strategy, variant), n / self._pool_size
            costs = n * self._sample_cost, share * usage.reward_tokens(kinds), share * usage.seconds(kinds)
            self._picked[rule, n] = Result(strategy, n, successes, *costs)
        return self._picked[rule, n]

    def _reads(self, strategy: str, variant: Mapping[str, Any]) -> tuple[str, ...]:
        """The reward models that a strategy needs. Others may have scored its samples too, and do not count."""
        return replace(self._config.only(strategy), **variant).reward_models()


def _variants(strategy: str, config: SelectConfig) -> Iterator[dict[str, str]]:
    """For each of a strategy's curves, the settings in which it differs from the config."""
    for weights in config.weights() if strategy == "weighted" else [config.weighted_by]:
        by: dict[str, str] = {} if weights == config.weighted_by else {"weighted_by": weights}
        yield by
        if strategy == "prm" or (strategy == "weighted" and weights == "prm"):
            others = (how for how in dict.fromkeys(config.compare_aggregates) if how != config.aggregate)
            yield from (by | {"aggregate": how} for how in others)
