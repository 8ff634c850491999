"""Starts the wheel's programs. This is outside the package, so that a command imports no JAX."""

import os
import signal
import sys


def _become(name: str) -> None:
    program = os.path.join(os.path.dirname(__file__), "top_jax", "bin", name)
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [name, *sys.argv[1:]])


def toptool() -> None:
    _become("toptool")


def toprun() -> None:
    _become("toprun")
