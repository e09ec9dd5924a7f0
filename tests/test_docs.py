"""The manual against the code, with nothing run. tests/end_to_end/test_docs.py runs what is quick."""

import ast
import re
from dataclasses import asdict

import pytest

from scripts import write_configuration, write_results
from stepward import Config, InputError
from stepward.config.loading import flatten
from stepward.config.other_names import EQUIVALENTS
from tests.manual import PAGES, ROOT, Page
from tests.manual_checks import assert_commands_parse, assert_config_files_load, check_command

SETTINGS = asdict(Config())
KEYS = flatten(SETTINGS)
SOURCE_FOLDERS = ("stepward", "rewards", "selection", "rl", "configs", "launch", "scripts", "benchmarks", "tests")

every_page = pytest.mark.parametrize("page", PAGES, ids=str)


@every_page
def test_commands_parse_and_their_settings_load(page):
    assert_commands_parse(page.commands())


@pytest.mark.parametrize(
    "command",
    [
        "train",
        "run --until nowhere",
        "run --config huge",
        "run --ppo.lambda 1",
        "run --ppo.lam high",
        "run --teacher.name MODEL",
        "sweep missing",
        "sweep grpo --worker 2",
    ],
)
def test_the_check_refuses_a_wrong_command(command):
    with pytest.raises(InputError):
        check_command(command.split())


@every_page
def test_config_files_load(page, tmp_path):
    assert_config_files_load(page, tmp_path)


@every_page
def test_keys_in_the_text_exist(page):
    """Parts of summary.json are dotted too, so a paragraph that names the summary is passed over."""
    named = [
        re.match(r"(?:--)?(\w+(?:\.\w+)+)(?:$|[: ])", span) for span, text in page.spans() if "summary" not in text
    ]
    keys = {match[1] for match in named if match and match[1].partition(".")[0] in SETTINGS}
    keys = {key for key in keys if not key.endswith((".py", ".json", ".jsonl", ".yaml"))}
    if str(page) == "from-trl-or-verl.md":
        keys -= {name for row in EQUIVALENTS for name in row.verl}
    assert {key for key in keys if not any(f"{known}.".startswith(f"{key}.") for known in KEYS)} == set()


@every_page
def test_source_files_in_the_text_exist(page):
    paths = {span for span, _ in page.spans() if re.fullmatch(rf"({'|'.join(SOURCE_FOLDERS)})/[a-z\d_./]*", span)}
    assert {path for path in paths if not (ROOT / path).exists()} == set()


@every_page
def test_relative_links_resolve(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = Page(page.path.parent / name) if name else page
        return target.path.exists() and (not anchor or anchor in target.anchors())

    assert [link for link in page.links() if "://" not in link and not resolves(link)] == []


def test_the_readme_links_to_every_page():
    readme, *others = PAGES
    assert {f"docs/{page}" for page in others} - set(readme.links()) == set()


@pytest.mark.parametrize("package", ["stepward", "rewards", "selection", "rl"])
def test_the_python_page_has_every_public_name(package):
    (names,) = re.findall(r"^__all__ = (\[.*?\])", (ROOT / package / "__init__.py").read_text(), re.DOTALL | re.M)
    described = {re.match(r"\w*", span)[0] for span, _ in Page(ROOT / "docs/python.md").spans()}
    assert set(ast.literal_eval(names)) - described == set()


def test_the_configuration_page_is_up_to_date_and_has_every_key():
    written = write_configuration.PAGE.read_text(encoding="utf-8")
    assert written == write_configuration.page(), "Run `python scripts/write_configuration.py`."
    assert sorted(re.findall(r"^\| `([\w.]+)`.*\w.* \|$", written, re.M)) == sorted(KEYS)


def test_the_tables_of_results_are_those_of_the_committed_runs():
    assert write_results.PAGE.read_text(encoding="utf-8") == write_results.page(), (
        "Run `python scripts/write_results.py`."
    )
