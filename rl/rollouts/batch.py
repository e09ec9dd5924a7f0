"""What a way of drawing rollouts is given, and what it returns."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from rl.reward.mix import Reward
from rl.rollouts.forest import Forest
from rl.rollouts.sampler import PolicySampler
from rl.rollouts.schedule import BatchSchedule
from stepward.generation.generator import Sample
from stepward.models.engine.sampler import ValueHead
from stepward.records import Problem
from stepward.runtime.seeds import derive_seed


@dataclass(frozen=True)
class RolloutContext:
    """One process's part of an update. The sampler is synced."""

    sampler: PolicySampler
    schedule: BatchSchedule
    update: int
    rank: int
    value_head: ValueHead | None
    reward: Reward
    reward_models_in_use: Callable[[], AbstractContextManager[None]]  # around any call of a reward model

    @property
    def seed(self) -> int:
        return derive_seed(self.schedule.seed, self.update)

    def problems(self, attempt: int = 0) -> list[Problem]:
        return self.schedule.problems(self.update, self.rank, attempt)

    def sample(self, attempt: int = 0) -> list[Sample]:
        """`ppo.num_generations` whole responses to each problem. Another `attempt` has other problems."""
        n, sampler = self.schedule.config.num_generations, self.sampler
        return sampler.generator.sample(
            self.problems(attempt), n, sampler.decoding, self.seed + attempt, self.value_head
        )


@dataclass(frozen=True)
class Batch:
    """An update's responses in one process. Those to one problem are neighbours."""

    samples: Sequence[Sample]  # which the reward judges
    measured: Sequence[Sample]  # which stand for the policy in the curves
    forest: Forest | None = None  # of tree rollouts, where the samples are the ends of its paths
    step_scores: Sequence[Sequence[float]] | None = None  # of the samples, if the PRM has read them already

    @property
    def rows(self) -> Sequence[Sample]:
        """What is learned from, with each sampled step in one row only."""
        return self.forest.rows if self.forest else self.samples

    @property
    def generated_tokens(self) -> int:
        return self.forest.generated_tokens if self.forest else sum(sample.cost for sample in self.measured)

    def rows_of(self, episodes: Sequence[int], num_generations: int) -> Sequence[int]:
        """A tree counts as `num_generations` episodes, however many rows it has."""
        if self.forest is None:
            return episodes
        return [
            row for first in episodes[::num_generations] for row in self.forest.rows_by_tree[first // num_generations]
        ]
