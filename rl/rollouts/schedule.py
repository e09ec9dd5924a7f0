"""Which problems an update takes, and in what order it learns from them.

Both follow from the seed and the update's number alone, so a resumed run needs no saved position.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from stepward.config import PPOConfig
from stepward.config.checks import check_section, refuse_clashes
from stepward.errors import InputError
from stepward.records import Problem
from stepward.runtime.seeds import derive_seed


@dataclass(frozen=True)
class BatchSchedule:
    config: PPOConfig
    dataset: Sequence[Problem]
    world_size: int
    seed: int

    def __post_init__(self) -> None:
        check_section(self.config, "ppo.")
        refuse_clashes(self.config.batch_clashes(self.world_size))
        if not self.dataset:
            raise InputError("PPO has no training problems. Pass at least one.")

    @property
    def batch_size(self) -> int:
        """The episodes in an update, over all processes."""
        return self._groups * self.config.num_generations * self.world_size

    @property
    def updates(self) -> int:
        return math.ceil(self.config.total_episodes / self.batch_size)

    @property
    def steps_per_update(self) -> int:
        return self.config.num_ppo_epochs * self.config.num_mini_batches

    def problems(self, update: int, rank: int, attempt: int = 0) -> list[Problem]:
        """A process's next problems, from the data shuffled anew for each epoch. Each `attempt` has its own order."""
        size, start = len(self.dataset), (update * self.world_size + rank) * self._groups
        purpose = f"problems {attempt}" if attempt else "problems"
        rounds = range(start // size, (start + self._groups - 1) // size + 1)
        order = np.concatenate([self._shuffled(size, purpose, number) for number in rounds])
        return [self.dataset[index] for index in order[start % size :][: self._groups]]

    def first_window(self) -> list[Problem]:
        """The problems of the first `alarm_window` episodes. A shorter run has no alarms, and so gets none."""
        updates = range(math.ceil(self.config.alarm_window / self.batch_size))
        batches = (self.problems(update, rank) for update in updates for rank in range(self.world_size))
        return [problem for batch in batches for problem in batch] if len(updates) <= self.updates else []

    def minibatches(self, update: int) -> Iterator[list[int]]:
        """The episodes of each optimiser step. Responses to one problem stay together, and so share its prompt."""
        size = self.config.num_generations
        for epoch in range(self.config.num_ppo_epochs):
            rows = self._shuffled(self._groups, "minibatches", update, epoch)[:, None] * size + np.arange(size)
            yield from rows.reshape(self.config.num_mini_batches, -1).tolist()

    def progress(self, update: int) -> float:
        """0 at the first update and 1 at the last."""
        return update / max(1, self.updates - 1)

    def trains_critic_alone(self, update: int) -> bool:
        return self.config.has_critic and update < self.config.critic_warmup_steps

    def shows_samples(self, update: int) -> bool:
        """True for `num_sample_generations` updates, evenly spread from the first to the last."""
        return update in np.linspace(0, self.updates - 1, self.config.num_sample_generations).round()

    @property
    def _groups(self) -> int:
        """Problems in an update, in one process."""
        return self.config.local_batch_size(self.world_size) // self.config.num_generations

    def _shuffled(self, size: int, *purpose: object) -> np.ndarray:
        return np.random.default_rng(derive_seed(self.seed, *purpose)).permutation(size)
