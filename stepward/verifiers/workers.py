"""Calling a user's verifier in worker processes, since only a process can be stopped inside a busy loop.

The workers are a pebble pool, which times each call. Its host is a fresh interpreter that loads the function, so the
workers hold no copy of the models and never run the user's `__main__` again. pebble ends neither what a worker has
started nor the workers of a run that was killed, so all of them share a process group, which is ended as a whole.
"""

import asyncio
import inspect
import os
import signal
import sys
import traceback
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Future, as_completed
from contextlib import suppress
from fractions import Fraction
from multiprocessing.connection import Connection, Pipe
from multiprocessing.context import ForkContext, ForkProcess
from reprlib import repr as short_repr
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

import cloudpickle
import pebble

from stepward.errors import InputError
from stepward.records import Problem
from stepward.utils.user_functions import load_function

VerifierFunction = Callable[[Problem, str], bool | float]
Call = tuple[Problem, str]
Reply = list[float] | str  # the scores, or why there are none

_TOO_SLOW = "it did not return within {:g} seconds. Make it stop sooner, or raise data.verifier_timeout."
_CRASHED = "its process crashed or was killed. Run untrusted code in a subprocess, with a limit on its memory."
_NO_ROOM = "failed to start its workers: {}. Lower data.verifier_concurrency, or raise the limit with `ulimit`."

_function: Any = None  # set in the host, and inherited by its workers


class WorkerPool:
    """The workers start at once, and again after a failure. A user's function has `timeout` for its import too."""

    def __init__(self, function: str | VerifierFunction, name: str, timeout: float, size: int) -> None:
        try:
            self._settings = cloudpickle.dumps(function), timeout, size
        except Exception as error:
            raise InputError(f"The verifier cannot be pickled: {error}. Give it as file.py:function.") from error
        self._name, self._import_timeout = name, None if str(function).startswith("stepward.") else timeout
        self._start()

    def map(self, calls: Sequence[Call]) -> list[float]:
        """The score of each call. Raises `InputError` at the first that gives none."""
        if not self._stop.alive:
            self._start()
        return self._ask(calls)

    def _start(self) -> None:
        try:
            self._connection, theirs = Pipe()
            # The shell's input closes when this process ends, even by SIGKILL.
            group = [Popen(["/bin/sh", "-c", "read _; kill -KILL 0"], stdin=PIPE, process_group=0)]
            self._stop = weakref.finalize(self, _kill, group, os.getpid())
            with theirs:  # what the function prints goes to standard error, since results go to standard output
                path, pipe = list(map(str, sys.path)), theirs.fileno()
                program = f"import sys; sys.path[:] = {path}; from {__name__} import host; host({pipe})"
                command = [sys.executable, "-uc", program]
                group.append(Popen(command, stdin=DEVNULL, stdout=2, pass_fds=[pipe], process_group=group[0].pid))
        except OSError as error:
            raise InputError(f"The verifier {self._name} {_NO_ROOM.format(error)}") from error
        self._ask([])  # the interpreter's own start counts against no limit
        self._ask(self._settings, self._import_timeout)

    def _ask(self, request: object, timeout: float | None = None) -> list[float]:
        reply: Reply = f"failed: {_CRASHED}"
        try:
            with suppress(EOFError, ConnectionError):
                self._connection.send(request)
                in_time = self._connection.poll(timeout)
                reply = self._connection.recv() if in_time else f"failed on import: {_TOO_SLOW.format(timeout)}"
            if isinstance(reply, str):
                raise InputError(f"The verifier {self._name} {reply}")
        except BaseException:  # after Ctrl-C too, since the host still owes a reply
            self._stop()
            raise
        return reply


def _kill(group: Sequence[Popen[bytes]], owner: int) -> None:
    if os.getpid() == owner:  # and not a forked data loader
        os.killpg(group[0].pid, signal.SIGKILL)
        for process in group:
            process.communicate()


class _Context(ForkContext):
    class Process(ForkProcess):
        exitcode = 1  # after a call of os._exit(0), pebble would wait out the time limit


def host(descriptor: int) -> None:
    """Answers a greeting, then the settings, and then each list of calls."""
    global _function
    os.set_inheritable(descriptor, False)
    with Connection(descriptor) as connection, suppress(EOFError, ConnectionError, RuntimeError):  # a broken pool
        connection.send(connection.recv())
        pickled, timeout, size = connection.recv()
        try:
            function = cloudpickle.loads(pickled)
            _function = load_function(function, "data.verifier") if isinstance(function, str) else function
        except Exception as error:
            return connection.send(f"failed on import: {error}")
        pebble.CONSTS.term_timeout = 0
        pool = pebble.ProcessPool(size, initializer=connection.close, context=_Context())
        try:
            _ = pool.active  # which starts it
        except (BrokenExecutor, OSError) as error:
            connection.send(_NO_ROOM.format(error.__cause__ or error))
        else:
            connection.send([])
        while True:
            connection.send(_scores(pool, connection.recv(), timeout))


def _scores(pool: pebble.ProcessPool, calls: Sequence[Call], timeout: float) -> Reply:
    futures: dict[Future[Any], Call] = {pool.schedule(_score, call, timeout=timeout): call for call in calls}
    for future in as_completed(futures):
        failure = _TOO_SLOW.format(timeout) if isinstance(future.exception(), TimeoutError) else _CRASHED
        if isinstance(result := failure if future.exception() else future.result(), str):
            problem, response = futures[future]
            shown = response if len(response) <= 200 else f"...{response[-200:]}"
            return f"failed on problem {problem.id}, with the response {shown!r}: {result}"
    return [future.result() for future in futures]


def _score(problem: Problem, response: str) -> float | str:
    """The function's score, or in words why there is none."""
    try:
        value = _function(problem, response)
        value = asyncio.run(value) if inspect.iscoroutine(value) else value
    except BaseException as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        in_file = [frame for frame in frames if frame.filename == frames[0].filename]
        place = f" at line {in_file[-1].lineno} of {in_file[-1].filename}" if in_file else ""
        return (
            f"it raised {type(error).__name__}{place}: {' '.join(str(error).split())[:300].rstrip('.')}. "
            "It is called with (problem, response), and must return False for a response that it cannot read."
        )
    number = value.item() if getattr(value, "ndim", None) == 0 else value  # of NumPy or torch
    if isinstance(number, int | float | Fraction) and 0 <= number <= 1 + 1e-9:
        return float(number)
    return f"it returned {short_repr(value)}. It must return True, False, or a number from 0 to 1."
