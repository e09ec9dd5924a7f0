"""Settings of the ways to answer."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from stepward.config.values import Aggregate, Count

Strategy = Literal["cot", "majority", "orm", "prm", "oracle"]


@dataclass
class SelectConfig:
    """The comparison of ways to pick an answer, on the test problems."""

    strategies: list[Strategy] = field(default_factory=lambda: ["cot", "majority", "orm", "prm", "oracle"])
    """The ways to compare."""
    generator: str | None = None
    """A model or an adapter to sample from, such as the ppo/final of another run. Default: the run's generator."""
    after_ppo: bool = False
    """Compare the strategies once more, on the generator that PPO made."""
    num_samples: Count = 16
    """Solutions for each problem; strategies are measured at n = 1, 2, 4 and so on up to this."""
    aggregate: Aggregate = "mean"
    """How step scores become the PRM's score of a solution."""

    def reward_models(self) -> tuple[str, ...]:
        """Those of "prm" and "orm" that the strategies read."""
        return tuple(kind for kind in ("prm", "orm") if kind in self.strategies)

    def clashes(self) -> Iterator[tuple[bool, str]]:
        yield not self.strategies, "select.strategies is empty. Name at least one, such as [cot]."
