"""Runs one measurement, in a process of its own so that its peak memory is its own, and prints the result."""

import json
import pkgutil
import sys
from contextlib import redirect_stdout
from pathlib import Path

from benchmarks.workload import Workload, peak_gib

if __name__ == "__main__":
    function, data, options = sys.argv[1:]
    with redirect_stdout(sys.stderr):
        result = pkgutil.resolve_name(f"benchmarks.{function}")(Workload(Path(data)), **json.loads(options))
    print(json.dumps(result | {"peak_gib": peak_gib()}))
