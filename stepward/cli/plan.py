"""The `plan` command."""

import json
import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from dataclasses import replace

from stepward.cli.arguments import Parser, count_argument
from stepward.config import Config
from stepward.config.loading import load_config
from stepward.errors import InputError
from stepward.memory.launches import Launch, read_launch
from stepward.memory.plan import make_plan, print_plan
from stepward.memory.setup import Setup, planned_device
from stepward.memory.usage import GIB, QUESTION_LENGTH
from stepward.stages import all_stages, stages_for
from stepward.utils.terminal import print_result


def main(arguments: Sequence[str]) -> None:
    options, overrides = _parser().parse_known_args(arguments)
    config, launch = load_config(options.config, overrides), _launch(options.launch, options.num_processes)
    device = planned_device(launch, options.device, options.memory and options.memory * GIB)
    setup = Setup(config, launch, device, options.question_length)
    plan = make_plan(setup, stages_for(config, options.target) if options.target else None)
    if options.json:
        print_result(json.dumps(plan))
    else:
        print_plan(setup, plan)


def _launch(source: str | None, processes: int | None) -> Launch:
    launch = Launch() if source is None else read_launch(source)
    launch = replace(launch, processes=processes or launch.processes)
    if launch.processes % launch.machines:
        raise InputError(
            f"{launch.processes} processes cannot be shared evenly by the {launch.machines} machines of {source}. "
            f"Set --num_processes to a multiple of {launch.machines}."
        )
    return launch


def _parser() -> ArgumentParser:
    parser = Parser(
        "stepward plan",
        usage="%(prog)s [--config CONFIG] [--launch FILE] [--num_processes N] [--memory GIB] [--SECTION.KEY VALUE ...]",
        description="Print the memory that each stage needs on a device, whether it fits, and what to change if not. "
        "It reads the models' configs, and neither weights nor problems.",
        epilog="`stepward run --help` lists the dotted flags.",
        allow_abbrev=False,
    )
    parser.add_argument("--config", default="tiny", help="a YAML file, or a name such as paper; default: tiny")
    parser.add_argument("--for", dest="target", choices=all_stages(Config()), help="only what this stage needs")
    parser.add_argument("--launch", help="an accelerate file, or a name such as zero3; default: one process, or DDP")
    parser.add_argument(
        "--num_processes", type=count_argument, help="on all machines together; default: the launch file's"
    )
    parser.add_argument("--memory", type=_size, help="GiB of one GPU, or of a CPU machine; default: this machine's")
    parser.add_argument("--device", choices=["cpu", "gpu"], help="default: gpu with --memory, and else this machine's")
    parser.add_argument(
        "--question_length",
        type=count_argument,
        default=QUESTION_LENGTH,
        help="tokens of a question; default: %(default)s",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object, with every phase of each stage")
    return parser


def _size(text: str) -> float:
    try:
        if 0 < float(text) * GIB < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is no number of GiB above 0, such as 24")
