"""The wheel, away from the checkout. Its dependencies are borrowed from this environment."""

import ast
import os
import re
import site
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import packages_distributions
from itertools import chain
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder
from packaging.requirements import Requirement

from stepward.utils.files import write_lines
from tests.end_to_end.commands import ROOT
from tests.stepward.report.html.folders import RIGHT

PACKAGES = ("stepward", "rewards", "selection", "rl")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return next(WheelBuilder(str(ROOT)).build(directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"]))


def test_the_wheel_has_every_file_that_the_product_reads(wheel):
    places = dict.fromkeys(PACKAGES, "") | {"configs": "stepward/", "launch": "stepward/"}
    wanted = {
        place + path.relative_to(ROOT).as_posix()
        for name, place in places.items()
        for path in (ROOT / name).rglob("[!.]*")
        if path.is_file() and path.suffix != ".pyc"
    }
    with ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == wanted


def test_every_import_is_declared():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (own for extra, own in project["optional-dependencies"].items() if extra != "dev")
    declared = set(map(plain, chain(project["dependencies"], *extras)))
    imported = {
        name.split(".")[0]
        for package in PACKAGES
        for path in (ROOT / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Import | ast.ImportFrom)
        for name in ([node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names])
    }
    owners, foreign = packages_distributions(), imported - {*sys.stdlib_module_names, *PACKAGES}
    assert [name for name in sorted(foreign) if declared.isdisjoint(map(plain, owners.get(name, [name])))] == []


def test_every_requirement_has_a_tested_version_in_its_range():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = list(map(Requirement, chain(project["dependencies"], *project["optional-dependencies"].values())))
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    tested = dict(line.split("==") for line in lines if line and not line.startswith("#"))
    assert "torch" not in tested  # or it would replace the one that a GPU image comes with
    (tested["torch"],) = re.findall(r"^version=(.+)", (ROOT / "scripts/install-torch.sh").read_text(), re.M)
    assert [r.name for r in declared if r.name not in tested or tested[r.name] not in r.specifier] == []
    assert [name for name, version in tested.items() if "+" in version] == []  # such as +cpu, which no GPU build has


def test_the_installed_command_works_beside_a_users_own_rewards(wheel, tmp_path):
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*command, **more):
        done = subprocess.run(command, cwd=tmp_path, env=environment | more, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    call(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-index", "--no-deps", wheel)
    # The .pth files in a borrowed folder are not read, so the checkout stays out of reach.
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    (tmp_path / "rewards.py").write_text("raise SystemExit('the wrong rewards was imported')")
    command = home / "bin/stepward"

    imports = call(command, "--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert re.findall(r"\| +(torch|transformers|matplotlib|scipy|sklearn|sympy|openai|pyarrow)$", imports, re.M) == []
    launch_file = Path(call(command, "path", "launch/ddp.yaml").stdout.strip())
    assert launch_file.is_relative_to(packages.resolve()) and launch_file.is_file()
    write_lines(tmp_path / "runs/small/selection.jsonl", [RIGHT])
    call(command, "report", "--config", "small")
    assert RIGHT["question"] in (tmp_path / "runs/small/report.html").read_text(encoding="utf-8")
