"""The seconds that each kind of work takes, from which `stepward doctor` estimates the time of a whole run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

import torch

# A size counts episodes for sampling, searching and predicting, tokens for a reward model, forward passes for an
# optimiser step, and solutions for the teacher.
Work = Literal["sampling", "searching", "syncing", "predicting", "prm", "orm", "step", "checkpoint", "teacher"]


@dataclass(frozen=True)
class Timing:
    work: Work
    size: int
    seconds: float  # without the work that was timed within it


_recordings: list[list[Timing]] = []


@contextmanager
def recording() -> Iterator[list[Timing]]:
    """The list is filled with all that is `timed` within the block."""
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


@contextmanager
def timed(work: Work, size: int = 1, is_indivisible: bool = False) -> Iterator[None]:
    """Outside a `recording` it does nothing. Work within an indivisible block is not timed apart."""
    if not _recordings:
        yield
        return
    timings = _recordings[-1]
    first, start = len(timings), _now()
    yield
    if is_indivisible:
        del timings[first:]
    timings.append(Timing(work, size, _now() - start - sum(inner.seconds for inner in timings[first:])))


def _now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.monotonic()
