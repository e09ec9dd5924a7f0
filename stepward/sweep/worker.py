"""A worker process: it imports torch once, and then makes one stage after another.

Its standard input is a connection to the sweep, on which it answers each stage with its error, or None.
"""

import os
import pickle
import signal
import sys
import traceback
from contextlib import nullcontext
from importlib import import_module
from multiprocessing.connection import Connection
from queue import SimpleQueue
from threading import Thread
from typing import TYPE_CHECKING

from stepward.errors import InputError, MachineError
from stepward.runtime.process import start_logging
from stepward.runtime.signals import Stopped, stop_on_signals

if TYPE_CHECKING:
    from stepward.sweep.store import Node


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # between stages; Ctrl-C reaches the sweep too, which ends this
    sweep = Connection(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(sweep, jobs), daemon=True).start()
    start_logging()
    import_module("rl.stage")  # now, while most workers wait for the first stages
    while True:
        reply = _attempt(pickle.loads(jobs.get()))
        sys.stdout.flush()
        sweep.send(reply)


def _listen(sweep: Connection, jobs: "SimpleQueue[bytes]") -> None:
    """The connection closes when the sweep ends, however it ends, and the worker must not outlive it."""
    try:
        while True:
            jobs.put(sweep.recv_bytes())
    finally:
        os._exit(0)


def _attempt(node: "Node") -> tuple[str | None, bool]:
    """The error if there is one, and whether this process can go on."""
    import torch

    from stepward.sweep.store import make
    from stepward.training.tracking import wandb_run

    try:
        with node.log.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        tracked = wandb_run(node.config, node.folder.parents[1], node.owner, cell=(node.cell, node.seed))
        with stop_on_signals(), tracked if node.stage.name == "ppo" else nullcontext():
            make(node)
    except Stopped as stop:
        return f"The worker was stopped by {signal.Signals(stop.number).name}.", False
    except Exception as error:
        traceback.print_exc()
        words = str(error) if isinstance(error, InputError | MachineError) else f"{type(error).__name__}: {error}"
        # After a fault on the device, every later call of CUDA in this process may fail too.
        return words, not (isinstance(error, RuntimeError) and torch.cuda.is_initialized())
    torch.cuda.empty_cache()  # other workers may share the GPU
    return None, True


if __name__ == "__main__":
    main()
