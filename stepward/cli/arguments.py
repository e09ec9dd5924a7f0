"""What the commands' argument parsers share."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from stepward.config import Config
from stepward.errors import InputError
from stepward.pipeline.outputs import is_output
from stepward.stages import all_stages
from stepward.utils.terminal import results_stream

QUICK_HELP = "cut the problems, samples and steps down to a trial of minutes; its folder is runs/NAME-quick"


class Parser(ArgumentParser):
    def _print_message(self, message: str, file: Any = None) -> None:
        """The help and the version are results."""
        print(message, end="", file=results_stream(), flush=True)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def writable_file(name: str, flag: str, signature: str, inputs: Sequence[str] = ()) -> Path:
    """The file that a flag names for output, checked before any long work.

    It replaces only an empty file or an earlier output of the same command, whose start matches `signature`.
    """
    path = Path(name).expanduser()
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give {flag} the name of a file.")
    if path.exists() and any(path.resolve().is_relative_to(Path(other).expanduser().resolve()) for other in inputs):
        raise InputError(f"{flag} would replace {path}, which is input. Name another file.")
    runs = [folder for folder in path.resolve().parents if (folder / "stages").is_dir()]
    if any(is_output(run, stage, path.resolve()) for run in runs for stage in all_stages(Config()).values()):
        raise InputError(f"{flag} would replace {path}, which belongs to a run. Name another file.")
    if path.exists() and not (path.is_file() and _starts_with(path, signature)):
        raise InputError(f"{flag} would replace {path}, which this command did not write. Name another, or delete it.")
    folder = next(filter(Path.exists, path.absolute().parents))
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}. Give {flag} a file in a folder of yours.")
    return path


def _starts_with(path: Path, pattern: str) -> bool:
    with path.open("rb") as stream:
        return re.match(rf"\Z|{pattern}".encode(), stream.read(1 << 22)) is not None


def count_argument(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is no whole number of 1 or more")
    return int(text)
