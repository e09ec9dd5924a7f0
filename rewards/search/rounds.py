"""Running many searches side by side, so that a round is one call of the generator and one of the PRM."""

from collections.abc import Callable, Generator, Sequence
from itertools import count, islice
from typing import TypeVar

from rewards.search.scored import ScoredSolution
from stepward.generation.generator import Task
from stepward.runtime.progress import progress_bar

Found = TypeVar("Found")
Search = Generator[list[Task], list[ScoredSolution], Found]
# One scored sample for each task. The round's number must vary the seed, or a step drawn again would be the same.
Expand = Callable[[list[Task], int], list[ScoredSolution]]


def run_searches(searches: Sequence[Search[Found]], expand: Expand, desc: str | None = None) -> list[Found]:
    """What each search returns. A `desc` shows a progress bar."""
    found: dict[int, Found] = {}
    asked = {index: next(search) for index, search in enumerate(searches)}
    with progress_bar(desc, len(searches), "search") as bar:
        for number in count(1):
            if not asked:
                break
            samples = iter(expand([task for tasks in asked.values() for task in tasks], number))
            for index, tasks in list(asked.items()):
                try:
                    asked[index] = searches[index].send(list(islice(samples, len(tasks))))
                except StopIteration as end:
                    found[index] = end.value
                    del asked[index]
            bar.set_postfix(round=number, refresh=False)
            bar.update(len(found) - bar.n)
    return [found[index] for index in range(len(searches))]
