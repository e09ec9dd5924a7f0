"""The time and the memory of each update. They differ from run to run, and so are kept apart from its metrics."""

import resource
import sys
import time
from collections import defaultdict

import torch

from stepward.runtime.devices import on_cpu


def is_timing(name: str) -> bool:
    return name.startswith(("time/", "memory/", "tokens/per_second"))


class UpdateClock:
    """Splits an update's seconds into phases. Each `begin` ends the phase before it."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._phase, self._since = "", 0.0

    def begin(self, phase: str) -> None:
        now = time.monotonic()
        if self._phase:
            self._seconds[self._phase] += now - self._since
        self._phase, self._since = phase, now

    def stop(self, tokens: int, earlier_seconds: float) -> dict[str, float]:
        """The timings of an update that generated so many tokens, after so many seconds of training."""
        self.begin("")
        seconds, self._seconds = self._seconds, defaultdict(float)
        return {f"time/{phase}": value for phase, value in seconds.items()} | {
            "time/total": earlier_seconds + sum(seconds.values()),
            "tokens/per_second": tokens / seconds["sampling"],
            "memory/peak_gib": _peak_bytes() / 2**30,
        }


def _peak_bytes() -> int:
    """Of this process so far, on its GPU or else in main memory."""
    if on_cpu():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return torch.accelerator.max_memory_allocated()
