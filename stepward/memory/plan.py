"""A whole plan, as data and as a table."""

from typing import Any

from stepward.memory.advice import changes, describe_changes, fastest_launch
from stepward.memory.phases import peak, phases
from stepward.memory.setup import Setup
from stepward.memory.usage import GIB, PARTS, Usage
from stepward.stages import stages
from stepward.utils.terminal import console, print_result, table

_CLOSE = 0.85  # measured peaks have been up to an eighth above the plan


def make_plan(setup: Setup, names: list[str] | None = None) -> dict[str, Any]:
    """Every size is in GiB, and for one process. `main` is main memory beside a GPU."""
    names, device = names or list(stages(setup.config)), setup.device
    rows = {name: _stage(setup, name) for name in names}
    fits = all(row["fits"] for row in rows.values())
    options = [] if fits else changes(setup, names, device.memory)
    return {
        "launch": vars(setup.launch),
        "device": "gpu" if device.is_gpu else "cpu",
        "memory": device.memory / GIB,
        "precision": "bfloat16" if setup.dtype_size == 2 else "float32",
        "question_length": setup.question_length,
        "stages": rows,
        "peak": max(row["total"] for row in rows.values()),
        "fits": fits,
        "fastest_launch": fastest_launch(setup, names),
        "changes": [vars(option) | {"peak": option.peak / GIB} for option in options],
        "advice": None if fits else describe_changes(options),
    }


def print_plan(setup: Setup, plan: dict[str, Any]) -> None:
    rows, is_gpu = plan["stages"], setup.device.is_gpu
    sizes = [*PARTS, "total", *(["main"] if is_gpu else [])]
    cells = [[name, row["moment"], *(f"{row[size]:.1f}" for size in sizes)] for name, row in rows.items()]
    grid = table("", ["stage", "while", *sizes], cells)
    grid.padding = 0
    print_result(
        f"GiB {'on a GPU' if is_gpu else 'in a CPU process'} at each stage's peak: {setup.launch}, {plan['precision']}."
    )
    wide = console()
    wide.width = max(wide.width, 120)  # a narrower table would cut the figures
    wide.print(grid)
    print_result(
        f"It takes questions to have {setup.question_length} tokens, and every response to reach its length limit."
    )
    if is_gpu:
        main = max(row["main"] for row in rows.values()) * setup.launch.local_processes
        has = f", and this one has {setup.device.main_memory / GIB:.1f}" if setup.device.main_memory else ""
        print_result(f'"main" is a process\'s main memory. A machine needs {main:.1f} GiB of it{has}.')
    if plan["fits"]:
        doubt = " That is close, and a real peak may be higher." if plan["peak"] > _CLOSE * plan["memory"] else ""
        print_result(f"It fits: {plan['peak']:.1f} of {plan['memory']:.1f} GiB.{doubt}")
    else:
        over = ", ".join(name for name, row in rows.items() if not row["fits"])
        print_result(f"It does not fit in {plan['memory']:.1f} GiB: {over}. {plan['advice']}")
    if fastest := plan["fastest_launch"]:
        print_result(f"The fastest launch that fits with as many processes is launch/{fastest}.yaml.")


def _stage(setup: Setup, name: str) -> dict[str, Any]:
    phase, usage = peak(setup, name)
    return {
        "moment": phase,
        **_in_gib(usage),
        "fits": usage.total <= setup.device.memory and usage.main <= setup.main_memory,
        "moments": {when: _in_gib(held) for when, held in phases(setup, name).items()},
    }


def _in_gib(usage: Usage) -> dict[str, float]:
    return {part: round(size / GIB, 3) for part, size in (vars(usage) | {"total": usage.total}).items()}
