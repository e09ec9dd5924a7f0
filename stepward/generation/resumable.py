"""A generator whose samples outlast a stop."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from stepward.generation.generator import SamplingBackend, Task, TextResponse
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem, Solution
from stepward.runtime.resume_cache import chunks, resume_cached


class ResumableBackend:
    """Solves in parts of about `part_size` responses a process, and keeps each in the stage's resume cache.

    The cache does not know the weights: a stage may wrap one generator only, and it must not learn meanwhile.
    """

    def __init__(self, backend: SamplingBackend, part_size: int) -> None:
        self.backend, self.part_size = backend, part_size
        self.prompt_format, self.verifier = backend.prompt_format, backend.verifier

    def solve(
        self, tasks: Sequence[Task | Problem], n: int, decoding: Decoding, seed: int, desc: str | None = None
    ) -> list[list[TextResponse]]:
        requested = list(map(Task.of, tasks))
        repeats: dict[object, list[int]] = defaultdict(list)
        for index, task in enumerate(requested):
            repeats[task.repeat_key].append(index)
        groups: dict[int, Any] = {}
        size = self.part_size * len(repeats) // max(1, n * len(requested))
        # A task's repeats stay in one part, where the generator numbers them so that their samples differ.
        for indices, title in chunks(list(repeats.values()), size, desc):
            part = [requested[index] for index in chain(*indices)]
            sampled = resume_cached((part, n, decoding, seed), partial(self._generate, part, n, decoding, seed, title))
            groups.update(zip(chain(*indices), sampled, strict=True))
        return [list(map(_from_json, groups[index])) for index in range(len(requested))]

    def _generate(
        self, tasks: Sequence[Task], n: int, decoding: Decoding, seed: int, desc: str | None
    ) -> list[list[TextResponse]]:
        groups = self.backend.solve(tasks, n, decoding, seed, desc)
        return [[TextResponse(sampled.solution, sampled.cost, sampled.paused) for sampled in group] for group in groups]


def _from_json(row: Mapping[str, Any]) -> TextResponse:
    return TextResponse(Solution.from_json(row["solution"]), row["cost"], row["paused"])
