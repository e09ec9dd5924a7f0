"""What every command's process sets up, and which rank of a launch it is. Nothing here imports torch."""

import logging
import os
import sys
from pathlib import Path
from typing import NoReturn

from stepward.utils.packaged import OUR_PACKAGES
from stepward.utils.terminal import printable


class _PrintableFormatter(logging.Formatter):
    """A message may quote a problem's id or a model's text, whose escape codes must not reach the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def is_first_process() -> bool:
    return os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def is_only_process() -> bool:
    return process_count() == 1


def search_working_folder_last() -> None:
    """`python -m` and DeepSpeed's launcher put it first, where a user's own rewards.py would hide our package."""
    sys.path.sort(key=lambda entry: Path(entry).resolve() == Path.cwd())


def exit_process(status: int) -> NoReturn:
    """Exit. One of several processes skips the clean-up, in which it could wait for the others without end."""
    if is_only_process():
        sys.exit(status)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def start_logging() -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    if os.environ.get("WANDB_MODE") == "offline":  # transformers announces that name on import, in every command
        os.environ["WANDB_MODE"] = "dryrun"  # the same mode to wandb
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter())
    for package in OUR_PACKAGES:
        logger = logging.getLogger(package)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.INFO if is_first_process() else logging.ERROR)
