"""The resume cache: results of sampling and scoring, saved chunk by chunk, so that a stop loses one chunk at most.

It lies in the run's `unfinished/STAGE/`, and is removed when the stage ends. A sweep also keeps a lasting cache of
what the policy does before PPO, which is the same in all runs that start from it.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from stepward.runtime.devices import broadcast_from_main, distributed_state, map_across_ranks
from stepward.utils.damage import is_damaged
from stepward.utils.files import write_text

Item = TypeVar("Item")

_SCORES_IN_A_CHUNK = 4096  # in each process

_open: list[Path] = []
_shared_starts: list[Path] = []


@contextmanager
def resume_cache_in(folder: Path) -> Iterator[None]:
    _open.append(folder)
    try:
        yield
    finally:
        _open.pop()


def resume_cached(request: object, work: Callable[[], Any]) -> Any:
    """What `work` gives, as JSON would read it back. Within a stage, a request that was met before costs nothing.

    The `repr` of the request must hold all that tells this work from the stage's other work. Every process calls it.
    """
    if not _open:
        return json.loads(json.dumps(work(), default=asdict))
    path = _open[-1] / f"{hashlib.sha256(repr(request).encode()).hexdigest()[:32]}.json"
    text = broadcast_from_main(lambda: path.read_text("utf-8") if path.is_file() and not is_damaged(path) else None)
    if text is None:
        text = json.dumps(work(), default=asdict)
        if distributed_state().is_main_process:
            write_text(path, text)
    return json.loads(text)


@contextmanager
def start_cache_in(folder: Path) -> Iterator[None]:
    """The folder must belong to one starting policy, with one way of sampling and of judging it."""
    _shared_starts.append(folder)
    try:
        yield
    finally:
        _shared_starts.pop()


def start_cached(request: object, work: Callable[[], Any]) -> Any:
    """`resume_cached` for work of the starting policy that no reward and no setting of its training changes."""
    if not _shared_starts:
        return resume_cached(request, work)
    with FileLock(_shared_starts[-1] / ".lock"), resume_cache_in(_shared_starts[-1]):  # another run may be at it
        return resume_cached(request, work)


def chunks(items: Sequence[Item], size: int, desc: str | None) -> Iterator[tuple[Sequence[Item], str | None]]:
    """Chunks with `size` items for each process, and the `desc` of each chunk's progress bar."""
    starts = range(0, len(items), max(1, size) * distributed_state().num_processes)
    for number, start in enumerate(starts, 1):
        yield items[start : start + starts.step], f"{desc} {number}/{len(starts)}" if desc and starts[1:] else desc


def resume_cached_scores(
    model: str, score: Callable[[Sequence[Item], str | None], list[Any]], items: Sequence[Item], desc: str | None
) -> list[Any]:
    """A named model's score for each item. The processes share the work, and all get the whole result."""

    def of_chunk(chunk: Sequence[Item], title: str | None) -> Any:
        return resume_cached((model, chunk), lambda: map_across_ranks(lambda part: score(part, title), chunk))

    return [value for chunk in chunks(items, _SCORES_IN_A_CHUNK, desc) for value in of_chunk(*chunk)]
