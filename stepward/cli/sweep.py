"""The `sweep` command."""

import re
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from stepward.cli.arguments import QUICK_HELP, Parser, count_argument
from stepward.config.quick import quick_folder
from stepward.errors import InputError
from stepward.runtime.process import is_only_process
from stepward.sweep.cells import find_sweep, read_cells


def main(argv: Sequence[str]) -> None:
    # The file stands first: elsewhere it could not be told from the value of a dotted flag.
    source, flags = (argv[0], argv[1:]) if argv and not argv[0].startswith("-") else (None, argv)
    options, overrides = _parser().parse_known_args(flags)
    if source is None and overrides and not overrides[0].startswith("-"):
        source, *overrides = overrides
    if not is_only_process():
        raise InputError("A sweep starts its own processes. Run it without `accelerate launch`, and use --devices.")
    if source is None and not options.trial:
        raise InputError(
            "Name the sweep file first, as in `stepward sweep against_verifier`. See `stepward sweep --help`."
        )
    path = None if source is None else find_sweep(source)
    name = path.stem if path else "trials"
    folder = Path(options.run_dir or (quick_folder(name) if options.quick else f"runs/{name}")).expanduser()
    if (folder / "stages").is_dir():
        raise InputError(f"{folder} is a run's folder, and a sweep needs its own. Choose another --run_dir.")

    if options.trial:
        overrides = [re.sub(r"^(--[^=]+)=None$", r"\1=null", word) for word in overrides]  # wandb writes Python
        cell, *others = read_cells(path, overrides, options.config, options.seeds, folder, options.quick)
        if others or len(cell.seeds) > 1:
            raise InputError("A trial is one run. Leave the grid, the cells and the seeds to wandb's own sweep file.")
        from stepward.sweep.trial import run_trial  # it imports torch, which `--help` and a refusal do without

        words = (
            re.sub(r"^--(\w+\.)*", "", word) for word in overrides if not word.startswith(("--seed=", "--ppo.seed="))
        )
        run_trial(replace(cell, label=" ".join(words) or cell.label), folder, options.overwrite)
    else:
        cells = read_cells(path, overrides, options.config, options.seeds, folder, options.quick)
        from stepward.sweep.session import run_sweep

        if not run_sweep(cells, folder, options.devices, options.workers, options.overwrite):
            raise SystemExit(1)


def _parser() -> ArgumentParser:
    parser = Parser(
        "stepward sweep",
        usage="%(prog)s SWEEP [--run_dir DIR] [--devices 0,1] [--workers N] [--SECTION.KEY VALUE ...]",
        description="Run a grid or a list of settings times seeds. SWEEP is a YAML file with config, settings, grid, "
        "cells, exclude, seeds and baseline, or the name of a packaged one, such as against_verifier.",
        epilog="A dotted flag holds for every cell; see `stepward run --help`.",
        allow_abbrev=False,
    )
    parser.add_argument("--run_dir", help="the sweep's folder, which sweeps may share; default: runs/NAME")
    parser.add_argument(
        "--config", help="the base config, instead of the file's; a run's config.yaml brings its finished stages"
    )
    parser.add_argument("--seeds", type=_seeds, help="seeds such as 0,1,2, instead of the file's")
    parser.add_argument("--devices", help="GPUs such as 0,1, or cpu; default: every GPU, or else the CPU")
    parser.add_argument(
        "--workers", type=count_argument, help="stages at once; default: one a GPU, or on a CPU one a core"
    )
    parser.add_argument("--overwrite", action="store_true", help="allow work that was changed by hand to be replaced")
    parser.add_argument("--quick", action="store_true", help=QUICK_HELP)
    parser.add_argument("--trial", action="store_true", help="make one run, for `wandb agent`; SWEEP is optional")
    return parser


def _seeds(text: str) -> list[int]:
    try:
        return [int(word) for word in text.strip("[]").split(",")]
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is no list of seeds, such as 0,1,2") from None
