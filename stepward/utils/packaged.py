"""The configs and launch files that come with Stepward."""

from pathlib import Path

from stepward.errors import InputError

OUR_PACKAGES = ("stepward", "rewards", "selection", "rl")
_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds them inside the package, a checkout beside it.
PACKAGED = _PACKAGE if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent


def packaged_file(name: str) -> Path:
    """The place of a file such as launch/ddp.yaml, or of rl/ppo.py."""
    files = {
        path.relative_to(PACKAGED).as_posix(): path
        for folder in ("configs", "launch")
        for path in sorted((PACKAGED / folder).rglob("*.*"))
    } | {"rl/ppo.py": _PACKAGE.parent / "rl/ppo.py"}
    if name not in files:
        raise InputError(f"No file {name} comes with Stepward. Name one of: {', '.join(files)}.")
    return files[name]
