"""The policy as a generator, which is all that rollouts, validation, the probe and the tests of a run need of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from stepward.generation.generator import Generator, Sample
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem, Solution
from stepward.runtime.stopwatch import timed


@dataclass(frozen=True)
class PolicySampler:
    """Every process must make each call."""

    generator: Generator
    decoding: Decoding
    gathered_parameters: Callable[[], AbstractContextManager[None]]
    eval_seed: int  # of every evaluation, so that two policies are compared on the same random numbers

    @contextmanager
    def synced(self) -> Iterator[None]:
        """Within the block the generator has the policy's present weights."""
        with self.gathered_parameters():
            with timed("syncing"):
                self.generator.sync_weights()
            yield

    def solve(self, problems: Sequence[Problem], n: int) -> list[Sample]:
        """`n` samples of each problem, one problem after another."""
        with self.synced():
            groups = self.generator.solve(problems, n, self.decoding, self.eval_seed)
        return [sample for group in groups for sample in group]

    def solve_judged(self, problems: Sequence[Problem]) -> tuple[list[Problem], list[Solution]]:
        """The problems that the verifier can judge, and one sampled solution to each."""
        judged = list(filter(self.generator.verifier.can_judge, problems))
        return judged, [sample.solution for sample in self.solve(judged, 1)]

    def sample_and_greedy(self, problems: Sequence[Problem], desc: str | None = None) -> list[list[Solution]]:
        """The sampled solutions and the greedy ones, with one of each for every problem."""
        with self.synced():
            both = self.generator.sample_and_greedy(problems, self.decoding, self.eval_seed, desc)
        return [[sample.solution for sample in samples] for samples in both]
