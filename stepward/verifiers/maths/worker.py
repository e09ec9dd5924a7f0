"""The script behind `symbolic.py`: it answers each `(a, b, slack)` on the connection that is its standard input."""

import logging
import os
import re
import resource
import signal
import warnings
from contextlib import suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any

from latex2sympy2_extended.latex2sympy2 import ConversionConfig, NormalizationConfig, latex2sympy
from math_verify.grader import should_treat_as_complex, verify
from sympy import Float, Rational

CPU_SECONDS = 2.0  # processor time, so that a busy machine gives the same verdicts as an idle one
MEMORY_BYTES = 2**30
DIGITS = 60

# math-verify's unit stripping would make "2m" equal 2. Units are gone before a formula gets here.
_NORMALIZATION = NormalizationConfig(units=False, malformed_operators=True, nits=True, boxed="none")
_CONVERSION = ConversionConfig(lowercase_symbols=False)


def equal(a: str, b: str, slack: float) -> bool:
    """math-verify's verdict, in either direction, except on two numbers."""
    # One reading for both, or the i of "3i" and of "3 i" would differ. In reals, x^2 = -1 would be x^2 = -2.
    is_real = None if "=" in a + b else not should_treat_as_complex(f"{a} {b}")
    x, y = _parse(a, is_real), _parse(b, is_real)
    if all(getattr(z, "is_number", False) and z.doit().is_finite for z in (x, y)):
        return _same_number(x, y, slack)
    return any(verify(*pair, float_rounding=15, timeout_seconds=None) for pair in [(x, y), (y, x)])


@lru_cache(maxsize=256)
def _parse(formula: str, is_real: bool | None) -> Any:
    """All of it or nothing: math-verify's `parse` falls back on a part, and reads "R" as "r"."""
    formula = re.sub(r"(?<![_\d])(\d+) ?\(", r"\1 \\cdot (", formula)  # else 2(3) is read as the mixed number 5
    return latex2sympy(formula, is_real=is_real, normalization_config=_NORMALIZATION, conversion_config=_CONVERSION)


def _same_number(x: Any, y: Any, slack: float) -> bool:
    """Compare by relative size: math-verify rounds, and so finds any two tiny numbers equal."""
    x, y = (z.xreplace({f: Rational(str(f)) for f in z.atoms(Float)}).doit() for z in (x, y))
    if x.is_Rational and y.is_Rational:
        return bool(x == y or abs(x - y) < slack)
    gap = abs((x - y).evalf(DIGITS))
    return bool(gap < slack or gap <= (abs(x.evalf()) or 1) / 10**DIGITS)


def _serve(connection: Connection) -> None:
    while True:
        question, verdict = connection.recv(), False
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)  # the kernel ends this process when it runs out
        with suppress(Exception):  # sympy rejects nonsense with errors of every type
            verdict = equal(*question)
        signal.setitimer(signal.ITIMER_PROF, 0)
        connection.send(verdict)


def main() -> None:
    """Serve from a forked child, so that one lost to the time limit is replaced without importing again."""
    logging.disable()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGPROF])
    with suppress(ValueError, OSError):  # refused where the limit is lower already, and on macOS
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    equal(r"\frac{x}{2} + \sqrt{2}", "x^{2}", 0.0)  # fills the parser's caches outside the time limit
    connection = Connection(0)
    while os.fork():
        if os.waitstatus_to_exitcode(os.wait()[1]) not in (-signal.SIGPROF, -signal.SIGSEGV, -signal.SIGABRT):
            return
        connection.send(False)
    with suppress(EOFError, ConnectionError):  # the parent has ended
        _serve(connection)


if __name__ == "__main__":
    main()
