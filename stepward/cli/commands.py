"""The `stepward` command. Results go to standard output and everything else to standard error.

A new command is one entry in `COMMANDS`. Its module is imported when it is called, so `--help` needs no torch.
It shows results through `stepward/utils/terminal.py`, since a plain `print` goes to standard error.
"""

import pkgutil
import re
import signal
import sys
import traceback
from argparse import SUPPRESS, ArgumentParser
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn, get_args

from stepward.cli.arguments import QUICK_HELP, Parser, count_argument
from stepward.cli.help import settings_help
from stepward.config import Config
from stepward.config.loading import find_config, flag_names, load_config
from stepward.config.quick import cut_down, quick_folder
from stepward.config.selection import Strategy
from stepward.errors import InputError, MachineError
from stepward.runtime.process import (
    exit_process,
    is_only_process,
    process_count,
    search_working_folder_last,
    start_logging,
)
from stepward.runtime.signals import Stopped
from stepward.runtime.stdout import stdout_reserved_for_results
from stepward.stages import all_stages
from stepward.utils.resource_errors import full_disk_explained
from stepward.utils.terminal import print_result, printable

Arguments = Mapping[str, Mapping[str, Any]]  # by its name, the options of each `add_argument`


@dataclass(frozen=True)
class Command:
    help: str
    function: str  # "module:name" of a function that takes the parsed arguments as keywords
    arguments: Arguments | None = field(default_factory=dict)  # None: the function parses its list of words itself
    takes_config: bool = False  # --config, --run_dir and dotted flags reach the function as `config` and `folder`
    takes_folder: bool = False  # --config and --run_dir reach it as `folder` alone
    takes_overrides: bool = False  # dotted flags reach it as the list `overrides`, for a config that it loads itself


_SETTING = re.compile(r"--(\w+\.[\w.+]+|seed|precision|report_to)(=|$)")
_STAGES = all_stages(Config())
_RUN_FOLDER: Arguments = {
    "--config": {"help": "a YAML file, or a name such as tiny, small, paper or study; default: the run's own, or tiny"},
    "--run_dir": {"help": "the run folder; default: runs/NAME, after the config"},
}
_OVERWRITE: Arguments = {"--overwrite": {"action": "store_true", "help": "allow finished work to be replaced"}}
_QUICK: Arguments = {"--quick": {"action": "store_true", "help": QUICK_HELP}}
_UNTIL: Arguments = {
    "--until": {"choices": [*_STAGES, "report"], "default": "report", "help": "the last stage to run"},
    "--for": {"choices": _STAGES, "dest": "target", "help": "only this stage and those that it depends on"},
}
_HELP: Mapping[str, Any] = {
    "nargs": "?",
    "const": "",
    "metavar": "SECTION",
    "help": "show this, or a section's settings",
}
_FILE: Arguments = {"file": {"help": "JSON Lines, JSON, CSV, Excel or Parquet; - is standard input"}}

COMMANDS = {
    "run": Command(
        "Run every stage that is not finished",
        "stepward.cli.run:run",
        {
            **_OVERWRITE,
            **_QUICK,
            **_UNTIL,
            "--redo": {"help": SUPPRESS},  # for rl/ppo.py: with --overwrite, redo this stage even if it is up to date
        },
        takes_config=True,
    ),
    **{
        name: Command(stage.help, "stepward.cli.run:run_stage", {**_OVERWRITE, **_QUICK}, takes_config=True)
        for name, stage in _STAGES.items()
    },
    "verdict": Command(
        "Judge the reward that PPO would use, after the stages that it needs",
        "stepward.cli.verdict:verdict",
        {**_OVERWRITE, **_QUICK},
        takes_config=True,
    ),
    "eval": Command(
        "Measure the accuracy of a model, or of a run's final policy, on a file of problems",
        "stepward.cli.evaluate:evaluate",
        {
            "model": {"help": "a run folder, a model folder or a Hub name"},
            "file": {"help": "problems with gold answers: a file, a folder or a Hub data set"},
            "--by": {"metavar": "COLUMN", "help": "also give the accuracy for each value of this column"},
            "--num_samples": {
                "type": count_argument,
                "metavar": "K",
                "help": "sample K responses at --sampling.temperature, for pass@k and majority@k; default: greedy",
            },
            "--limit": {"type": count_argument, "metavar": "N", "help": "answer a random N of the problems"},
            "--output": {"metavar": "FILE", "help": "keep the responses in this JSON Lines file"},
            "--json": {"action": "store_true", "help": "print the result as one JSON object"},
            "--config": {"help": "the prompt, verifier and sampling; default: the run's. Dotted flags work too"},
        },
        takes_overrides=True,
    ),
    "compare": Command(
        "Show runs side by side, with their paired differences from the first",
        "stepward.cli.compare:compare",
        {
            "runs": {"nargs": "+", "metavar": "RUN", "help": "two or more run folders"},
            "--output": {"default": "compare.html", "metavar": "FILE", "help": "the page; default: compare.html"},
        },
    ),
    "export": Command(
        "Write a run's final policy as a plain transformers folder, with its adapter merged",
        "stepward.cli.export:export",
        {
            "run": {"help": "a run folder"},
            "folder": {"help": "a new or empty folder"},
            "--dtype": {"choices": ["float32", "bfloat16"], "default": "float32", "help": "default: float32"},
        },
    ),
    "report": Command("Write a run's or a sweep's report.html", "stepward.cli.run:report", takes_folder=True),
    "path": Command(
        "Print the place of a packaged file, such as launch/ddp.yaml", "stepward.cli.run:path", {"name": {}}
    ),
    "sweep": Command("Run a grid of settings times seeds", "stepward.cli.sweep:main", None),
    "plan": Command("Print the memory that each stage needs on a device", "stepward.cli.plan:main", None),
    "doctor": Command(
        "Try every stage briefly on random weights, and print its memory and hours. It takes the flags of `run`",
        "stepward.cli.doctor:doctor",
        {
            **_QUICK,
            **_UNTIL,
            "--json": {"action": "store_true", "help": "print the findings as one JSON object"},
            "--overwrite": {"action": "store_true", "help": SUPPRESS},
        },
        takes_config=True,
    ),
    "solve": Command(
        "Answer one question, and show the scored steps",
        "stepward.cli.solve:solve",
        {"question": {}, "--strategy": {"choices": get_args(Strategy), "default": "prm", "help": "default: prm"}},
        takes_config=True,
    ),
    "score": Command(
        "Add the reward models' scores to rows with question and text or steps, or pick one for each question",
        "stepward.cli.score:score",
        {
            **_FILE,
            "--prm": {"help": "a saved PRM, instead of the run's"},
            "--orm": {"help": "a saved ORM, instead of the run's"},
            "--strategy": {"help": "print only the sample that majority, prm, orm, weighted or calibrated picks"},
        },
        takes_config=True,
    ),
    "grade": Command(
        "Add the extracted answer and its verdict to rows with gold and response. --data.verifier names the verifier",
        "stepward.cli.files:grade",
        _FILE,
        takes_config=True,
    ),
    "inspect": Command(
        "Print a problem or label file as Stepward reads it. As in a run, --data.question_column, "
        "--data.answer_column and --data.question_template name columns that have no usual name",
        "stepward.cli.files:inspect",
        {
            **_FILE,
            "--prompt": {"action": "store_true", "help": "add the prompt exactly as the model will see it"},
            "--metadata": {"action": "store_true", "help": "add each row's other columns, as a verifier gets them"},
        },
        takes_config=True,
    ),
}


def main(argv: Sequence[str] | None = None) -> None:
    search_working_folder_last()
    start_logging()
    try:
        with full_disk_explained(), stdout_reserved_for_results():
            _dispatch(list(sys.argv[1:] if argv is None else argv))
    except InputError as error:
        _fail(str(error), 2)
    except (FloatingPointError, MachineError) as error:
        _fail(str(error), 1)
    except KeyboardInterrupt as stop:
        number = stop.number if isinstance(stop, Stopped) else signal.SIGINT
        _fail("Stopped. The same command goes on from what was saved last.", 128 + number)
    except BrokenPipeError:  # as under `| head`
        pass
    except Exception:
        if is_only_process():
            raise
        traceback.print_exc()
        exit_process(1)


def _dispatch(words: list[str]) -> None:
    arguments, settings = _split_off_settings(words)
    parsed, rest = _parser().parse_known_args(arguments)
    rest += settings
    options = vars(parsed)
    command = COMMANDS[name := options.pop("command")]
    if command.arguments is None:
        pkgutil.resolve_name(command.function)(rest)
        return
    if (topic := options.pop("help", None)) is not None:
        _print_help(name, topic, _config_and_folder(options["config"], options["run_dir"])[0], rest)
    if command.takes_overrides:
        options["overrides"] = rest
    elif rest and not command.takes_config:
        raise InputError(f"`stepward {name}` does not take {rest[0]}. See `stepward {name} --help`.")
    if command.takes_config or command.takes_folder:
        named, is_quick = options.pop("config"), options.pop("quick", False)
        path, folder = _config_and_folder(named, options.pop("run_dir"), is_quick)
        options["folder"] = folder
        if command.takes_config:
            if not named and (folder / "stages").is_dir() and not (folder / "config.yaml").is_file():
                raise InputError(f"{folder / 'config.yaml'} is missing. Restore it, or name the config with --config.")
            config = load_config(path, rest, folder)
            options["config"] = cut_down(config, flag_names(rest), process_count()) if is_quick else config
    pkgutil.resolve_name(command.function)(**options, **({"stage": name} if name in _STAGES else {}))


def _split_off_settings(words: list[str]) -> tuple[list[str], list[str]]:
    """Before a positional argument, argparse would take the value of a dotted flag for that argument."""
    command = COMMANDS.get(words[0]) if words else None
    if command is None or not (command.takes_config or command.takes_overrides):
        return words, []
    arguments: list[str] = []
    settings: list[str] = []
    awaits_value = False
    for word in words:
        flag = _SETTING.match(word)
        (settings if flag or (awaits_value and not word.startswith("--")) else arguments).append(word)
        awaits_value = flag is not None and not flag[2]
    return arguments, settings


def _config_and_folder(config: str | None, run_dir: str | None, is_quick: bool = False) -> tuple[Path, Path]:
    """The config file and the run folder. A named folder's own config stands in for a missing --config."""
    folder = Path(run_dir).expanduser() if run_dir else None
    saved = folder / "config.yaml" if folder and (folder / "config.yaml").is_file() else None
    path = find_config(config or saved or "tiny")
    default = path.parent if (path.parent / "stages").is_dir() else Path("runs") / path.stem
    return path, folder or (quick_folder(default.resolve().name) if is_quick else default)


def _parser() -> ArgumentParser:
    parser = Parser("stepward", description="Teach a small language model to reason, step by step.")
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('stepward')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, command in COMMANDS.items():
        lists_settings = name == "run" or name in _STAGES
        has_help = command.arguments is not None and not lists_settings
        subparser = commands.add_parser(
            name, help=command.help, description=command.help, add_help=has_help, allow_abbrev=False
        )
        if lists_settings:
            subparser.add_argument("-h", "--help", **_HELP)
        _add_arguments(subparser, command)
    return parser


def _add_arguments(parser: ArgumentParser, command: Command) -> None:
    shared = _RUN_FOLDER if command.takes_config or command.takes_folder else {}
    for name, options in {**shared, **(command.arguments or {})}.items():
        parser.add_argument(name, **options)


def _print_help(name: str, topic: str, config: Path, overrides: list[str]) -> NoReturn:
    usage = "%(prog)s [--config FILE] [--run_dir DIR] [--SECTION.KEY VALUE ...]"
    parser = Parser(f"stepward {name}", usage, COMMANDS[name].help, add_help=False)
    parser.add_argument("-h", "--help", **_HELP)
    _add_arguments(parser, COMMANDS[name])
    settings = settings_help(name, topic, load_config(config, overrides), config.name)
    print_result(printable(f"{parser.format_help()}\n{settings}"))
    sys.exit(0)


def _fail(message: str, status: int) -> NoReturn:
    print(f"stepward: {printable(message)}", file=sys.stderr)
    exit_process(status)
