"""What a way of drawing rollouts is given, and what it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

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

    @property
    def generated_tokens(self) -> int:
        return sum(sample.cost for sample in self.measured)
