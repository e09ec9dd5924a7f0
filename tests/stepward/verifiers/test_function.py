import subprocess
import sys
import time

import psutil
import pytest

from stepward import InputError, Problem, load_verifier
from stepward.verifiers import Grade

SOURCE = """
import os, re, signal, subprocess, sys, time
from pathlib import Path
from beside import LIMIT

def check(problem, response):
    signal.signal(signal.SIGALRM, signal.SIG_DFL)  # only a main thread may, and math-verify does
    return eval(response.splitlines()[-1].removeprefix("Answer:"))

def meet(folder, name):
    (Path(folder) / name).touch()
    while len(os.listdir(folder)) < 3:
        time.sleep(0.01)
    return True

def spin(file):
    child = subprocess.Popen(["sleep", "60"])
    Path(file + ".part").write_text(f"{os.getpid()} {child.pid}")
    os.rename(file + ".part", file)
    re.match("(a+)+$", "a" * 99 + "b")  # holds the interpreter's lock

async def later():
    return True
"""
PROBLEM = Problem("row 7", "Anything.", metadata={"target": 5})


@pytest.fixture(scope="module")
def name(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verifier")
    (folder / "beside.py").write_text("LIMIT = 5")
    (folder / "mine.py").write_text(SOURCE)
    return f"{folder}/mine.py:check"


@pytest.fixture(scope="module")
def verifier(name):
    return load_verifier(name, concurrency=3)


def assert_ended(file):
    def is_running(pid):
        try:
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(is_running, file.read_text().split())):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_function_decides_with_no_gold_answer(verifier):
    cases = {
        "Answer: problem.metadata['target'] == LIMIT": Grade("problem.metadata['target'] == LIMIT", True),
        "A step.\n0.25": Grade("0.25", False, 0.25),
        "sum([0.1] * 10)": Grade("sum([0.1] * 10)", True),
        "later()": Grade("later()", True),
        "False": Grade("False", False),
    }
    assert verifier.can_judge(PROBLEM)
    assert verifier.grade([PROBLEM] * len(cases), list(cases)) == list(cases.values())


def test_calls_run_at_the_same_time(verifier, tmp_path):
    grades = verifier.grade([PROBLEM] * 3, [f"meet({str(tmp_path)!r}, {name!r})" for name in "abc"])
    assert [grade.is_correct for grade in grades] == [True] * 3


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        ("1 / 0", r"raised ZeroDivisionError at line 8 of .*mine\.py"),
        ("sys.exit(0)", "raised SystemExit"),
        ("os._exit(0)", "crashed or was killed"),
        ("os.kill(os.getpid(), 9)", "crashed or was killed"),
        ("None", "returned None"),
        ("'yes'", "returned 'yes'"),
        ("float('nan')", "returned nan"),
        ("10**400", "returned 1000"),
    ],
)
def test_a_failure_names_the_problem(verifier, response, reason):
    with pytest.raises(InputError, match=f"mine.py:check failed on problem row 7.*{reason}"):
        verifier.grade([Problem("1", "Fine."), PROBLEM], ["True", response])


def test_a_busy_loop_is_ended_with_what_it_started(name, tmp_path):
    verifier = load_verifier(name, timeout=2, concurrency=2)
    with pytest.raises(InputError, match=r"problem row 7.*within 2 seconds.*data\.verifier_timeout"):
        verifier.grade([Problem("1", "Fine."), PROBLEM], ["True", f"spin({str(tmp_path / 'pids')!r})"])
    assert_ended(tmp_path / "pids")


def test_workers_do_not_outlive_a_killed_run(name, tmp_path):
    file = tmp_path / "pids"
    program = "import sys, stepward as s; s.load_verifier(sys.argv[1]).grade([s.Problem('1', '')], sys.argv[2:])"
    with subprocess.Popen([sys.executable, "-c", program, name, f"spin({str(file)!r})"]) as run:
        while not file.exists() and run.poll() is None:
            time.sleep(0.02)
        run.kill()
    assert_ended(file)


def test_a_closure_is_a_verifier_and_its_prints_are_no_results(capfd):
    word = "please"
    verifier = load_verifier(lambda problem, response: print("checking") or word in response, concurrency=1)
    assert [grade.is_correct for grade in verifier.grade([PROBLEM] * 3, ["please", "no", "no"])] == [True, False, False]
    assert capfd.readouterr() == ("", "checking\n" * 2)  # equal responses cost one call


def test_a_file_that_cannot_be_loaded_is_refused_at_once(tmp_path):
    (tmp_path / "broken.py").write_text("undefined")
    with pytest.raises(InputError, match=r"data\.verifier is .*cannot be loaded: name 'undefined'"):
        load_verifier(f"{tmp_path}/broken.py:check")


def test_an_import_that_hangs_meets_the_limit_and_leaves_no_process(tmp_path):
    (tmp_path / "beside.py").write_text("LIMIT = 5")
    (tmp_path / "hangs.py").write_text(f"{SOURCE}\nspin({str(tmp_path / 'pids')!r})")
    with pytest.raises(InputError, match=r"on import.*within 1 seconds.*data\.verifier_timeout"):
        load_verifier(f"{tmp_path}/hangs.py:check", timeout=1)
    assert_ended(tmp_path / "pids")


def test_too_many_workers_for_the_limit_on_files_are_explained(name, tmp_path):
    (file := tmp_path / "rows.jsonl").write_text('{"question": "?", "response": "True"}')
    command = [
        sys.executable,
        "-m",
        "stepward",
        "grade",
        file,
        "--data.verifier",
        name,
        "--data.verifier_concurrency=99",
    ]
    result = subprocess.run(["sh", "-c", 'ulimit -n 40; exec "$@"', "sh", *command], capture_output=True, text=True)
    assert result.returncode == 2
    assert "Lower data.verifier_concurrency" in result.stderr and "Traceback" not in result.stderr
