"""What every command's process sets up."""

import logging
import os
import sys
from argparse import ArgumentParser
from typing import NoReturn

from stepward.errors import InputError
from stepward.rank import is_first_process


class Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See `{self.prog} --help`.")


def start_logging() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    for package in ("stepward", "rewards", "selection", "rl"):
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [logging.StreamHandler()], False
        logger.setLevel(logging.INFO if is_first_process() else logging.ERROR)
