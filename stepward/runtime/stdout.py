"""Keeping standard output for results, whatever libraries and users' functions print."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, TextIO

from stepward.errors import MachineError
from stepward.utils.resource_errors import is_full_disk
from stepward.utils.terminal import results_to


class _StandardOutput(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if is_full_disk(error):
                raise MachineError(
                    "The disk of standard output is full, so the output is incomplete. Make room, or send it "
                    "elsewhere, and repeat the command."
                ) from error
            raise


@contextmanager
def stdout_reserved_for_results() -> Iterator[None]:
    """Within the block only `stepward.utils.terminal` reaches standard output. `print` goes to standard error."""
    with ExitStack() as stack:
        results: TextIO = sys.stdout
        is_descriptor = sys.stdout is not None and sys.stdout is sys.__stdout__
        if is_descriptor:  # C libraries and child processes write to it too
            results.flush()
            duplicate = io.BufferedWriter(_StandardOutput(os.dup(1), "w"))
            results = stack.enter_context(io.TextIOWrapper(duplicate, results.encoding, results.errors))
            stack.callback(os.dup2, results.fileno(), 1)
            stack.callback(sys.stdout.flush)
            os.dup2(2, 1)
        with results_to(results), redirect_stdout(sys.stderr):
            yield
