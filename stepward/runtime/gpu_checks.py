"""Faults of a GPU's software, which would otherwise show only as a slow run, or hours into one."""

import os
import subprocess
from functools import cache

import torch

from stepward.errors import MachineError, first_line


@cache
def refuse_unusable_gpu() -> None:
    """Call it before work goes to the CPU, which torch takes in silence if it cannot use the machine's GPU."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or os.environ.get("ACCELERATE_USE_CPU") == "true":
        return
    if not (torch.cuda.device_count() or _driver_has_gpu()):
        return
    try:
        torch.cuda.init()
    except (AssertionError, RuntimeError) as error:
        raise MachineError(
            f"This machine has an NVIDIA GPU, but torch {torch.__version__} cannot use it: {first_line(error)}. "
            "Install a torch that is built for the CUDA version that `nvidia-smi` shows, or mend the driver. "
            'To use the CPU, set CUDA_VISIBLE_DEVICES="".'
        ) from error


def require_triton(device: torch.device) -> None:
    """On a GPU, TRL's losses and vLLM run Triton's kernels, which are compiled on first use. This tries one."""
    from trl.trainer.utils import selective_log_softmax

    logits = torch.zeros(1, 1, 8, device=device)
    try:
        selective_log_softmax(logits, logits.argmax(-1))
    except Exception as error:  # Triton has no class for its own errors
        raise MachineError(
            f"Triton cannot build its GPU kernels: {first_line(error)}. It needs a C compiler and Python's headers. "
            "Install them, as with `apt-get install gcc python3-dev`, or name a compiler in CC."
        ) from error


def _driver_has_gpu() -> bool:
    try:
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=60, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return b"GPU 0" in listed or b"version mismatch" in listed  # the latter after an update without a reboot
