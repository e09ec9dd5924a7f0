"""The manual against the code, with nothing run. tests/end_to_end/test_docs.py runs what is quick."""

import ast
import re
import shlex
from contextlib import suppress
from dataclasses import asdict
from itertools import takewhile

import pytest
import yaml

from scripts import write_configuration, write_results
from stepward import Config, InputError, load_config
from stepward.cli import commands as cli
from stepward.cli import plan as plan_command
from stepward.cli import sweep as sweep_command
from stepward.config.loading import find_config, flatten, reject_unknown
from stepward.config.other_names import EQUIVALENTS
from stepward.sweep.cells import find_sweep
from tests.manual import PAGES, ROOT, Page, stepward_arguments

SETTINGS = asdict(Config())
KEYS = flatten(SETTINGS)
PLACEHOLDER = re.compile(r"[A-Z_]+(\.\w+)?|\.\.\.|--[A-Z.]+=[A-Z]+")
SOURCE_FOLDERS = ("stepward", "rewards", "selection", "rl", "configs", "launch", "scripts", "benchmarks", "tests")

every_page = pytest.mark.parametrize("page", PAGES, ids=str)


def check_command(arguments):
    """Raise what the command line would, before any work. Capitals stand for any value."""
    arguments = ["ppo" if word == "STAGE" else word for word in takewhile(lambda word: word != "--help", arguments)]
    if len(arguments) < 2:  # a command by name, without the arguments that it may need
        with suppress(SystemExit):
            cli._parser().parse_known_args([*arguments, "--help"])
        return
    options, flags = cli._parser().parse_known_args(arguments)
    if options.command == "sweep":
        if not flags[0].startswith("-") and is_packaged_name(source := flags.pop(0)):
            find_sweep(source)
        options, flags = sweep_command._parser().parse_known_args(flags)
    if getattr(options, "command", None) == "plan":
        options, flags = plan_command._parser().parse_known_args(flags)
    config = getattr(options, "config", None)
    config = find_config(config if config and is_packaged_name(config) else "tiny")
    if any(map(PLACEHOLDER.fullmatch, flags)):
        keys = [flag[2:].partition("=")[0] for flag in flags if flag.startswith("--") and flag[2].islower()]
        reject_unknown(keys, "Unknown option --")
    elif flags:
        load_config(config, flags)


def is_packaged_name(word):
    return re.fullmatch(r"[a-z_\d]+", word)


@every_page
def test_commands_parse_and_their_settings_load(page):
    commands = [words for block in page.blocks() for words in block.commands()]
    commands += [shlex.split(span) for span, _ in page.spans() if re.match(r"(stepward|accelerate|make) ", span)]
    makefile = (ROOT / "Makefile").read_text()
    for words in commands:
        if arguments := stepward_arguments(words):
            try:
                check_command(arguments)
            except InputError as error:
                pytest.fail(f"{shlex.join(words)}: {error}")
        elif words[0] == "make":
            assert all(f"\n{word}:" in makefile for word in words[1:] if re.fullmatch(r"\w[\w-]*", word)), words
        assert all((ROOT / word).is_file() for word in words if word.startswith(("launch/", "rl/", "tests/"))), words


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
        "sweep tuning --worker 2",
    ],
)
def test_the_check_refuses_a_wrong_command(command):
    with pytest.raises(InputError):
        check_command(command.split())


@every_page
def test_config_files_load(page, tmp_path):
    for block in page.blocks():
        if block.language == "yaml" and yaml.safe_load(block.text).keys() & {"extends", *SETTINGS}:
            (tmp_path / "config.yaml").write_text(block.text)
            assert load_config(tmp_path / "config.yaml") != Config()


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
    shown = re.findall(r"<!-- table of results/(\w+):", write_results.page())
    assert sorted(shown) == sorted(folder.name for folder in write_results.RESULTS.iterdir())
