"""Checks of a page's commands and config files with nothing run, for today's manual and for the released one."""

import re
import shlex
from contextlib import suppress
from dataclasses import asdict
from itertools import takewhile

import pytest
import yaml

from stepward import Config, InputError, load_config
from stepward.cli import commands as cli
from stepward.cli import plan as plan_command
from stepward.cli import sweep as sweep_command
from stepward.config.loading import find_config, reject_unknown
from stepward.sweep.cells import find_sweep
from tests.manual import ROOT, stepward_arguments

PLACEHOLDER = re.compile(r"[A-Z_]+(\.\w+)?|\.\.\.|--[A-Z.]+=[A-Z]+")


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


def assert_commands_parse(commands):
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


def assert_config_files_load(page, folder):
    for block in page.blocks():
        if block.language == "yaml" and yaml.safe_load(block.text).keys() & {"extends", *asdict(Config())}:
            (folder / "config.yaml").write_text(block.text)
            assert load_config(folder / "config.yaml") != Config()
