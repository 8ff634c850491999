"""What all contestants share: figures, a clock, child processes, and the check of answers."""

import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

# Relative to a result's largest value, by the bytes of a float. Long sums may be ordered freely.
TOLERANCES = {2: 2e-2, 4: 1e-3, 8: 5e-10}


class Failure(Exception):
    """A contestant refused the program, crashed, ran out of time or gave another answer."""


class Timeout(Failure):
    pass


@dataclass
class Figures:
    """One contestant's figures on one workload, or why it has none."""

    run_ms: list[float] = field(default_factory=list)  # One for each round.
    compile_ms: list[float] = field(default_factory=list)
    temp_mb: float | None = None
    failure: str = ""


Row = dict[str, Figures]  # By contestant.
Race = dict[str, Row]  # By workload.


def execute(words: Sequence[str | Path], timeout: float) -> str:
    """Returns what the command prints."""
    name = Path(words[0]).name
    try:
        done = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
    except subprocess.TimeoutExpired as error:
        raise Timeout(f"{name} took over {timeout:g} s") from error
    except OSError as error:
        raise Failure(f"{name} did not start: {error.strerror}") from error
    if done.returncode < 0:
        raise Failure(f"{name} ended with signal {-done.returncode}")
    if done.returncode > 0:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        line = next((line for line in lines if "error: " in line), lines[0])
        raise Failure(f"{name}: {line.split('error: ')[-1][:120]}")
    return done.stdout


def median_ms(call: Callable[[], object], seconds: float) -> float:
    """Times calls as `toptool bench` does: one to warm up, then at least three."""
    call()
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < seconds:
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return 1e3 * statistics.median(samples)


def compare(actual: Sequence[np.ndarray], expected: Sequence[np.ndarray]) -> None:
    if len(actual) != len(expected):
        raise Failure(f"{len(actual)} results, not {len(expected)}")
    for index, (got, want) in enumerate(zip(actual, expected, strict=True)):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            raise Failure(f"result {index} is {got.dtype}{got.shape}, not {want.dtype}{want.shape}")
        # NumPy takes bfloat16 for raw bytes.
        if want.dtype.kind not in "fcV":
            if not np.array_equal(got, want):
                raise Failure(f"result {index} differs from the reference")
            continue
        gap = np.abs(got.astype(complex) - want.astype(complex)).max()
        error = gap / max(np.abs(want.astype(complex)).max(), np.finfo(float).tiny)
        if not error <= TOLERANCES[want.real.dtype.itemsize]:  # NaN fails too.
            raise Failure(f"result {index} is off by {error:.2g} of its largest value")
