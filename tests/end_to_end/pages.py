"""Running a page's Python and its quick commands as they are written, after `make demo`.

A command is quick if it works on `tiny` in runs/tiny, in one process. Here both are the shrunk run.
"""

import doctest
import json
import shlex

from tests.end_to_end.commands import QUICK
from tests.manual import ROOT, stepward_arguments

ELSEWHERE = {"--config", "--config_file", "--num_processes", "sweep", "srun"}
EXPERIMENTS = "results.md"  # its commands are the long ones behind the figures

# A row each, for the public data sets that a snippet reads.
DATA = {
    "data/gsm8k/test.jsonl": {"question": "What is twice 9?", "answer": "2 * 9 = 18\n#### 18"},
    "data/processbench/gsm8k.json": {"problem": "What is twice 9?", "steps": ["2 * 9 = 19"], "label": 0},
}


def is_quick(words):
    arguments = stepward_arguments(words)
    is_on_tiny = "--run_dir" not in words or words[words.index("--run_dir") + 1] == "runs/tiny"
    return arguments and is_on_tiny and not ELSEWHERE & set(words)


def runnable(page):
    blocks = [block for block in page.blocks() if block.may_run and str(page) != EXPERIMENTS]
    return [b for b in blocks if b.file or b.language in ("python", "pycon") or any(map(is_quick, b.commands()))]


def prepare_checkout(home, run_dir):
    """As if the demo had run there. A file named `tiny` comes before the packaged config."""
    (home / "tiny").write_text(QUICK)
    (home / "runs").mkdir()
    run_dir.rename(home / "runs/tiny")
    for name in ("configs", "launch"):
        (home / name).symlink_to(ROOT / name)
    for name, row in DATA.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(json.dumps(row))


def run_blocks(blocks, home, stepward):
    names = {}  # a page's snippets build on each other
    for block in blocks:
        if block.file:
            (home / block.file).write_text(block.text, encoding="utf-8")
        elif block.language == "python":
            exec(compile(block.text, "the manual", "exec"), names)
        elif block.language == "pycon":
            session = doctest.DocTestParser().get_doctest(block.text, names, "the manual", None, None)
            faults = []
            assert doctest.DocTestRunner(verbose=False).run(session, out=faults.append).failed == 0, "".join(faults)
        for words in filter(is_quick, block.commands()):
            # `launched` has gone through accelerate itself, which here would only import torch anew.
            status, output, errors = stepward(*stepward_arguments(words))
            assert (status, bool(output)) == (0, True), f"{shlex.join(words)}\n{errors}"
