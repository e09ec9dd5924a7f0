"""Our top-level packages have common names. A user's own rewards.py, beside their script, must not hide one."""

import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

_HOME = Path(__file__).resolve().parents[2]  # the folder that holds all four packages


@cache
def import_package(name: str) -> ModuleType:
    """Our `rewards`, `selection` or `rl`, even where `import name` gives a user's module, which is left untouched.

    In that case all of our package is imported at once, and then the name goes back to the user.
    `from rewards.models import PRM` still works afterwards, because Python finds the submodule in `sys.modules`
    without a look at its parent. `from rewards import PRM` does not, so our own code never says that.
    """
    our_init = _HOME / name / "__init__.py"
    if name in sys.modules:
        found = getattr(sys.modules[name], "__file__", None)
    else:
        found = getattr(find_spec(name), "origin", None)
    if found and Path(found).resolve() == our_init.resolve():
        return import_module(name)

    theirs = {key: sys.modules.pop(key) for key in list(sys.modules) if key.partition(".")[0] == name}
    spec = spec_from_file_location(name, our_init)
    assert spec is not None and spec.loader is not None
    package = sys.modules[name] = module_from_spec(spec)
    try:
        spec.loader.exec_module(package)
        for module in pkgutil.walk_packages(package.__path__, f"{name}."):
            import_module(module.name)
    finally:
        del sys.modules[name]
        sys.modules.update(theirs)
    return package


def imported_on_use(modules: Mapping[str, Collection[str]]) -> Callable[[str], object]:
    """A package's `__getattr__` for the names that these modules offer, so that importing it needs no torch."""

    def find(name: str) -> object:
        for module, names in modules.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(name)

    return find
