"""Takes cases to Top by each route, many to a program, and compares its answers with JAX's."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from discovery import Case, Function, is_inexact

Arrays = list[Any]
Step = Callable[[Sequence[Case]], list[Arrays]]

# By the bytes of a real number, and relative to the largest element of a result.
TOLERANCES = {2: 2e-2, 4: 1e-4, 8: 1e-10}


class TopFailure(Exception):
    """Top refused a program, crashed or hung."""


def cut(arrays: Sequence[Any], counts: Sequence[int]) -> list[Arrays]:
    if len(arrays) != sum(counts):
        raise TopFailure(f"{len(arrays)} results, not {sum(counts)}")
    rest = iter(arrays)
    return [[next(rest) for _ in range(count)] for count in counts]


def joined(cases: Sequence[Case]) -> Function:
    """One function that takes the arguments of all the cases, and gives all their results."""

    def main(*arrays: jax.Array) -> Arrays:
        parts = cut(arrays, [len(case.arguments) for case in cases])
        return [y for case, x in zip(cases, parts, strict=True) for y in case.function(*x)]

    return main


def arguments_of(cases: Sequence[Case]) -> Arrays:
    return [x for case in cases for x in case.arguments]


def cotangents_of(cases: Sequence[Case]) -> Arrays:
    """Those of integers and bools are ignored."""

    def weights(result: jax.Array) -> np.ndarray:
        turns = np.exp(1j * (1 + np.arange(result.size))).reshape(result.shape)
        return np.asarray(turns if result.dtype.kind == "c" else turns.real, result.dtype)

    return [weights(y) for case in cases for y in case.results]


def pull_back(cases: Sequence[Case], arguments: Arrays, cotangents: Arrays) -> Arrays:
    function = joined(cases)
    _, back = jax.vjp(lambda *x: list(filter(is_inexact, function(*x))), *arguments)
    gradients = back(list(filter(is_inexact, cotangents)))
    return [dx for x, dx in zip(arguments, gradients, strict=True) if is_inexact(x)]


def has_derivative(case: Case) -> bool:
    if not case.inexact_arguments() or not any(map(is_inexact, case.results)):
        return False
    try:
        jax.eval_shape(lambda *a: pull_back([case], *a), case.arguments, cotangents_of([case]))
    except Exception:
        return False
    return True


def values_by_jax(cases: Sequence[Case]) -> list[Arrays]:
    results = jax.device_get(jax.jit(joined(cases))(*arguments_of(cases)))
    return cut(results, [len(case.results) for case in cases])


def gradients_by_jax(cases: Sequence[Case]) -> list[Arrays]:
    gradients = jax.jit(lambda *a: pull_back(cases, *a))(arguments_of(cases), cotangents_of(cases))
    return cut(jax.device_get(gradients), [len(case.inexact_arguments()) for case in cases])


@dataclass(frozen=True)
class Top:
    toptool: Path
    device: str
    platform: str

    def text(self, cases: Sequence[Case]) -> bytes:
        traced = jax.jit(joined(cases), keep_unused=True).trace(*arguments_of(cases))
        return str(traced.lower(lowering_platforms=(self.platform,)).as_text()).encode()

    def export(self, cases: Sequence[Case], vjp_order: int) -> bytes:
        exporter = jax.export.export(jax.jit(joined(cases)), platforms=[self.platform])
        return bytes(exporter(*arguments_of(cases)).serialize(vjp_order=vjp_order))

    def values(self, program: bytes, cases: Sequence[Case]) -> list[Arrays]:
        return cut(self.run(program, arguments_of(cases)), [len(case.results) for case in cases])

    def gradients(self, program: bytes, cases: Sequence[Case], *flags: str) -> list[Arrays]:
        arguments = arguments_of(cases)
        chosen = ",".join(str(i) for i, x in enumerate(arguments) if is_inexact(x))
        results = self.run(program, arguments + cotangents_of(cases), f"--vjp={chosen}", *flags)
        gradients = results[sum(len(case.results) for case in cases) :]
        return cut(gradients, [len(case.inexact_arguments()) for case in cases])

    def run(self, program: bytes, inputs: Arrays, *flags: str) -> Arrays:
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "program").write_bytes(program)
            np.savez(Path(folder) / "in.npz", *inputs)
            words = ["run", "program", *flags, "--device", self.device, "--output", "out.npz"]
            try:
                done = subprocess.run(
                    [self.toptool, *words, *(["--input", "in.npz"] if inputs else [])],
                    cwd=folder,
                    capture_output=True,
                    text=True,
                    timeout=120,
                )
            except subprocess.TimeoutExpired as error:
                raise TopFailure("no answer in two minutes") from error
            if done.returncode != 0:
                message = re.sub(r"^(toptool: )?\S+:\d+(:\d+)?: ", "", done.stderr.strip())
                raise TopFailure(message or f"exit status {done.returncode}")
            with np.load(Path(folder) / "out.npz") as results:
                arrays = [results[f"arr_{i}"] for i in range(len(results.files))]
        return [x.view(jax.numpy.bfloat16) if x.dtype == "V2" else x for x in arrays]


def in_halves(step: Step, cases: Sequence[Case]) -> list[Arrays | Exception]:
    """Runs a step on all the cases at once, and on fewer until each failure has the fewest."""
    try:
        return list(step(cases)) if cases else []
    except Exception as error:
        if middle := len(cases) // 2:
            answers = in_halves(step, cases[:middle]) + in_halves(step, cases[middle:])
            if any(isinstance(answer, Exception) for answer in answers):
                return answers
        return [error] * len(cases)


def difference(actual: Arrays, expected: Arrays) -> str | None:
    """Integers, NaNs and infinities must agree exactly."""
    for number, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"result {number} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        if is_inexact(wanted):
            tolerance = TOLERANCES[wanted.real.dtype.itemsize]
            x, y = (array.astype(np.result_type(array, np.float64)) for array in (got, wanted))
            scale = np.abs(y[np.isfinite(y)]).max(initial=0)
            close = np.isclose(x, y, rtol=0, atol=tolerance * scale, equal_nan=True)
        else:
            close = got == wanted
        if not np.all(close):
            at = np.unravel_index(np.argmin(close), wanted.shape)
            return f"result {number}{list(map(int, at))} is {got[at]!s}, not {wanted[at]!s}"
    return None
