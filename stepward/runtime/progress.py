"""Progress bars, on standard error."""

import sys
from typing import NoReturn

from tqdm import tqdm

from stepward.runtime.process import is_first_process


def progress_bar(desc: str | None, total: int, unit: str, initial: int = 0) -> "tqdm[NoReturn]":
    """A bar in the first process; none without a `desc`. In a log file it is redrawn twice a minute."""
    return tqdm(
        desc=desc,
        total=total,
        unit=unit,
        initial=initial,
        disable=desc is None or not is_first_process(),
        mininterval=0.2 if sys.stderr.isatty() else 30,
        maxinterval=30,
        # tqdm's moving average drops the time before a call of `update(0)`. In PPO that is all of the sampling.
        smoothing=0,
        dynamic_ncols=True,
    )
