"""Running a graph of stages on long-lived worker processes."""

import logging
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from typing import NamedTuple

from stepward.sweep.store import Node
from stepward.utils.terminal import printable

logger = logging.getLogger(__name__)

# With -P and this process's own path, a worker does not find a user's rewards.py before our package.
_COMMAND = (sys.executable, "-P", "-m", "stepward.sweep.worker")
# With these, all runs of the sweep would be one run of wandb's.
_DROPPED = ("WANDB_RUN_ID", "WANDB_SWEEP_ID", "WANDB_NAME", "WANDB_SERVICE")


@dataclass(frozen=True)
class Placement:
    gpu: str | None  # its name in CUDA_VISIBLE_DEVICES; "" hides all, and None leaves the choice to torch
    threads: int

    @property
    def environment(self) -> dict[str, str]:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"), str(self.threads))
        return threads if self.gpu is None else threads | {"CUDA_VISIBLE_DEVICES": self.gpu}


class StageResult(NamedTuple):
    node: Node
    seconds: float
    error: str | None


class Worker:
    """A process that makes one stage at a time. One that has died is replaced when it gets the next."""

    def __init__(self, placement: Placement, group: str) -> None:
        inherited = {name: value for name, value in os.environ.items() if name not in _DROPPED}
        placed = placement.environment | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self.placement, self._environment = placement, {"WANDB_RUN_GROUP": group} | inherited | placed
        self._start()

    def send(self, node: Node) -> None:
        if self.process.poll() is not None:
            self._start()
        node.folder.mkdir(parents=True, exist_ok=True)
        node.log.touch()
        self._node, self._started = node, time.monotonic()
        with suppress(OSError):  # `receive` tells of its death
            self.connection.send(node)

    def receive(self) -> StageResult:
        try:
            error, is_usable = self.connection.recv()
        except (EOFError, OSError):
            error, is_usable = _death(self.process.wait()), False
        if not is_usable:
            self.kill()
        return StageResult(self._node, time.monotonic() - self._started, error)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def _start(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(_COMMAND, stdin=theirs.fileno(), env=self._environment)


def run_nodes(nodes: Sequence[Node], placements: Sequence[Placement], group: str) -> Generator[StageResult, None, None]:
    """Make the stages, in their order as far as their needs allow. Those that need a failed one are left out.

    If this is interrupted or closed, the stages under way are saved first, however long a training step takes.
    """
    waiting, pending = list(nodes), set(nodes)
    workers = [Worker(placement, group) for placement in placements]
    busy: list[Worker] = []

    def dispatch() -> None:
        for node in [node for node in waiting if pending.isdisjoint(node.needs)][: len(workers) - len(busy)]:
            load = Counter(worker.placement for worker in busy)
            worker = min((worker for worker in workers if worker not in busy), key=lambda idle: load[idle.placement])
            logger.info("%s", printable(f"{node.stage.name} ({node.owner}): started; its log is {node.log}"))
            worker.send(node)
            busy.append(worker)
            waiting.remove(node)

    try:
        dispatch()
        while busy:
            ready = wait([worker.connection for worker in busy])
            busy.remove(worker := next(worker for worker in busy if worker.connection in ready))
            if (ended := worker.receive()).error is None:
                pending.remove(ended.node)
            dispatch()
            yield ended
    finally:
        try:
            if busy:
                logger.info("sweep: stopping once the workers have saved. Ctrl-C again stops without that.")
            for worker in busy:
                worker.process.terminate()
            for worker in busy:
                worker.receive()
        finally:
            for worker in workers:
                worker.kill()


def longest_first(nodes: Sequence[Node], readers: Mapping[Node, int]) -> list[Node]:
    """By the chain of stages that waits for each, then by the runs that do, then by PPO's length."""
    chain = dict.fromkeys(nodes, 0)
    for node in reversed(nodes):
        for need in node.needs:
            chain[need] = max(chain.get(need, 0), chain[node] + 1)

    def urgency(node: Node) -> tuple[int, int, float]:
        # `evaluate` is short, and a run has no result without it.
        return chain[node], readers[node], node.config.ppo.total_episodes if node.stage.name == "ppo" else float("inf")

    return sorted(nodes, key=urgency, reverse=True)


def _death(status: int) -> str:
    if status >= 0:
        return f"The worker died with status {status}."
    advice = " It may have run out of memory: lower --workers." if -status == signal.SIGKILL else ""
    return f"The worker died of signal {-status} ({signal.strsignal(-status)}).{advice}"
