import sys
from pathlib import Path

from stepward.cli import main

# `python -m` puts the working folder first, where a user's own rewards.py would hide our package.
if sys.path and Path(sys.path[0]).resolve() == Path.cwd():
    sys.path.append(sys.path.pop(0))

main()
