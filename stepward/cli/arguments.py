"""What the commands' argument parsers share."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from stepward.errors import InputError
from stepward.utils.terminal import results_stream

QUICK_HELP = "cut the problems, samples and steps down to a trial of minutes; its folder is runs/NAME-quick"


class Parser(ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        """The help and the version are results."""
        print(message, end="", file=results_stream(), flush=True)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def writable_file(name: str, flag: str, inputs: Sequence[str] = ()) -> Path:
    """The file that a flag names for output, checked before any long work."""
    path = Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give {flag} the name of a file.")
    if any(path.resolve() == Path(other).expanduser().resolve() for other in inputs):
        raise InputError(f"{flag} would replace {path}, which is the input. Name another file.")
    folder = next(filter(Path.exists, path.absolute().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}. Give {flag} a file in a folder of yours.")
    return path


def count_argument(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is no whole number of 1 or more")
    return int(text)
