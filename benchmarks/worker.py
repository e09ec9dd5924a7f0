"""Runs one measurement, in a process of its own so that its peak memory is its own, and prints the result."""

import gc
import json
import pkgutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch

from benchmarks.workload import Workload, peak_gib


def measure(name: str, data: Path, options: dict[str, Any]) -> dict[str, Any]:
    function, work = pkgutil.resolve_name(f"benchmarks.{name}"), Workload(data)
    if torch.cuda.is_available():
        torch.backends.cuda.enable_cudnn_sdp(False)  # it makes a plan for each new shape, which slows the peers down
        function(work, **options)  # loading kernels and compiling would outweigh the work
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
    return dict(function(work, **options), peak_gib=peak_gib())


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        result = measure(sys.argv[1], Path(sys.argv[2]), json.loads(sys.argv[3]))
    print(json.dumps(result))
