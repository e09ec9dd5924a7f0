"""Users' own functions, named in a config."""

import ast
import pkgutil
import runpy
import site
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from stepward.errors import InputError
from stepward.utils.packaged import OUR_PACKAGES


def load_function(name: str | None, key: str) -> Callable[..., Any] | None:
    """`file.py:function` or `module:function`.

    A file is run apart, so it may be called rewards.py. It can import the files beside it, which hide no package.
    """
    if name is None:
        return None
    place, _, attribute = name.rpartition(":")
    try:
        if place.endswith(".py"):
            path = Path(place).expanduser()
            if (folder := str(path.resolve().parent)) not in sys.path:
                sys.path.append(folder)
            function = runpy.run_path(str(path)).get(attribute)
        else:
            function = pkgutil.resolve_name(name)
    except (Exception, SystemExit) as error:  # the user's code has run
        raise InputError(f"{key} is {name}, which cannot be loaded: {error}. Give it as file.py:function.") from error
    if not callable(function):
        raise InputError(f"{key} is {name}, and there is no such function. Give it as file.py:function.")
    return function


def source_file(name: str) -> Path | None:
    """The file that holds `file.py:function` or `module:function`, if there is one."""
    place = name.rpartition(":")[0]
    with suppress(ImportError, ValueError):
        origin = place if place.endswith(".py") else getattr(find_spec(place), "origin", None)
        if origin and (path := Path(origin).expanduser()).is_file():
            return path
    return None


def imported_files(path: Path) -> set[Path]:
    """A Python file and those that it imports, directly or not, but for installed libraries. None of them is run."""
    libraries = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    libraries += [str(Path(__file__).parents[2] / name) for name in OUR_PACKAGES]
    found, waiting = set(), [path.resolve()]
    while waiting:
        found.add(file := waiting.pop())
        with suppress(SyntaxError, ValueError):  # loading the function names the fault
            imported = {other.resolve() for other in _imports(file, path.resolve().parent) if other.is_file()}
            waiting += [other for other in imported - found if not any(map(other.is_relative_to, libraries))]
    return found


def _imports(file: Path, home: Path) -> Iterator[Path]:
    """Every file that an import statement could mean. `import a.b` runs a/__init__.py too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for alias in node.names:
                parts = f"{module}.{alias.name}".strip(".").split(".")
                roots = file.parents[level - 1 : level] if level else [home, *_import_roots(parts[0])]
                for stem in (Path(root, *parts[: count + 1]) for root in roots for count in range(len(parts))):
                    yield from (stem.with_suffix(".py"), stem / "__init__.py")


def _import_roots(name: str) -> list[Path]:
    """The folders in which Python finds a top-level module or package."""
    spec = find_spec(name) if name not in sys.modules or sys.modules[name].__spec__ else None
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place).parent for place in places if place]
