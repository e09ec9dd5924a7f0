"""Running the parts of the check, each in a process of its own, so that one that fails or hangs stops no other."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock
from typing import Any

import psutil

from stepward.utils.files import write_json

Result = dict[str, Any]

_ERROR_CHARACTERS = 1000
_ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
    "WANDB_MODE": "disabled",
    "GLOO_SOCKET_IFNAME": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}


def last_json_line(output: str) -> Result:
    return dict(json.loads([line for line in output.splitlines() if line.startswith("{")][-1]))


@dataclass(frozen=True)
class Part:
    name: str
    command: Sequence[object]
    seconds: float  # after which it is ended
    read: Callable[[str], Result] = last_json_line  # its figures, from its standard output; "ok": False fails it
    environment: dict[str, str] = field(default_factory=dict)
    skipped: str | None = None  # why it cannot run on this machine


class Check:
    """Keeps the results, and writes them after each part. `patience` multiplies all time limits."""

    def __init__(self, results: Result, output: Path, logs: Path, seconds: float, patience: float = 1) -> None:
        self.results: Result = results | {"parts": {}}
        self.output, self.logs, self.patience = output, logs, patience
        self._start, self._lock = time.monotonic(), Lock()
        self._deadline = self._start + seconds * patience

    def run(self, *lanes: Sequence[Part]) -> None:
        """The lanes run side by side, and the parts of a lane one after another."""
        with ThreadPoolExecutor(len(lanes)) as pool:
            try:
                list(pool.map(self._run_lane, lanes))
            except KeyboardInterrupt:  # the running parts get it too, and no other may start
                self._deadline = 0
                raise

    def _run_lane(self, parts: Sequence[Part]) -> None:
        for part in parts:
            start = time.monotonic()
            result = self._attempt(part) | {"seconds": round(time.monotonic() - start)}
            with self._lock:
                print(f"{part.name}: {result['status']}, after {result['seconds']} s", flush=True)
                self.results["parts"][part.name] = result
                self._write()

    def finish(self, **figures: object) -> bool:
        """Whether all is well. The results of a check that was stopped lack this verdict."""
        is_ok = all(part["status"] in ("ok", "skipped") for part in self.results["parts"].values())
        self.results |= figures | {"ok": is_ok}
        self._write()
        return is_ok

    def _write(self) -> None:
        write_json(self.output, self.results | {"seconds": round(time.monotonic() - self._start)})

    def _attempt(self, part: Part) -> Result:
        if part.skipped:
            return {"status": "skipped", "reason": part.skipped}
        if (limit := min(part.seconds * self.patience, self._deadline - time.monotonic())) <= 0:
            return {"status": "out of time"}
        paths = self.logs / f"{part.name}.out", self.logs / f"{part.name}.err"
        returncode = _call(part, *paths, limit)
        output, errors = (path.read_text(encoding="utf-8", errors="replace") for path in paths)
        try:
            figures = part.read(output)
        except (OSError, ValueError, LookupError):  # it did not get so far
            figures = {"ok": False}
        if figures.pop("ok", True) and returncode == 0:
            return {"status": "ok"} | figures
        status = "out of time" if returncode is None else "failed"
        return {"status": status, **figures, "error": (errors.strip() or output)[-_ERROR_CHARACTERS:]}


def _call(part: Part, output: Path, errors: Path, limit: float) -> int | None:
    """Its exit status, or None if it ran out of time."""
    command, environment = list(map(str, part.command)), os.environ | _ENVIRONMENT | part.environment
    with output.open("wb") as stdout, errors.open("wb") as stderr:
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment)
    try:
        return process.wait(limit)
    except psutil.TimeoutExpired:
        for member in [process, *process.children(recursive=True)]:  # a launcher's workers would keep the GPU's memory
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()
        return None
