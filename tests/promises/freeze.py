"""Records in `released/` what the manual of the last release shows. What it recorded is never edited by hand.

Copy tests/promises and tests/manual.py into a checkout of that release, and run `python -m tests.promises.freeze`.
The two run folders in `released/` are older: the `freeze.py` of commit 23ae85a recorded them from commit 686a966.
"""

import json
import re
import tempfile
from contextlib import chdir
from pathlib import Path

from stepward.cli.commands import COMMANDS
from tests.manual import PAGES, ROOT
from tests.promises.program import RELEASED, flags_in, json_outputs, key_paths, released_run, settings_in, stepward

FOR_USERS = [page for page in PAGES if str(page) != "architecture.md"]


def examples(page):
    """A page with only its code, and with the commands in its sentences."""
    parts = [f"# {page}"]
    for block in page.blocks():
        if block.language not in ("", "text"):
            parts += [] if block.may_run else ["<!-- not run: as in the release -->"]
            parts.append(f"```{block.language} {block.file or ''}".strip() + f"\n{block.text}```")
    parts += [f"`{command}`" for command in dict.fromkeys(page.inline_commands())]
    return "\n\n".join(parts) + "\n"


def interface():
    text = "".join(page.path.read_text(encoding="utf-8") for page in FOR_USERS)
    code = " ".join(span for page in FOR_USERS for span, _ in page.spans())
    code += " ".join(block.text for page in FOR_USERS for block in page.blocks())
    words = set(re.findall(r"\w+", code))
    outputs = json_outputs(released_run("finished", Path("finished")), Path())
    return {
        "flags": {name: sorted(flags_in(stepward(name, "--help")) & flags_in(text)) for name in COMMANDS},
        "settings": settings_in((ROOT / "docs/configuration.md").read_text(encoding="utf-8")),
        "outputs": {name: sorted(key_paths(output)) for name, output in outputs.items()},
        "packaged": {
            folder: sorted(path.name for path in (ROOT / folder).glob("*.*") if path.stem in words)
            for folder in ("configs", "configs/sweeps", "launch")
        },
    }


def with_a_line_for_each_entry(parts):
    sections = (
        f'"{name}": {{\n' + ",\n".join(f'  "{key}": {json.dumps(value)}' for key, value in part.items()) + "\n}"
        for name, part in parts.items()
    )
    return "{\n" + ",\n".join(sections) + "\n}\n"


if __name__ == "__main__":
    (RELEASED / "manual").mkdir(exist_ok=True)
    for page in FOR_USERS:
        (RELEASED / "manual" / str(page)).write_text(examples(page), encoding="utf-8")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        (RELEASED / "interface.json").write_text(with_a_line_for_each_entry(interface()))
