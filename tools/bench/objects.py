"""Races the Kalman filter of the examples, as an object file, against its module and CasADi's C."""

import json
import re
import tempfile
from pathlib import Path
from typing import Any

import casadi
import numpy as np
from contestants import TOP_TIMEOUT
from measure import execute

ROOT = Path(__file__).resolve().parents[2]
BEACONS = np.array([[5, 0, 0], [-5, 1, 3], [0, 6, 1], [1, -6, 4], [0, 0, 8]])
# <tgmath.h> keeps CasADi's calls of `sin` and its like in single precision.
PEER_COMPILER = ["clang-22", "-O2", "-fno-math-errno", "-include", "tgmath.h", "-c"]
CORTEX_M4 = [
    "--target=thumbv7em-none-eabihf",
    "-mcpu=cortex-m4",
    "-isystem/usr/arm-linux-gnueabihf/include",
]


def weights(rows: int, columns: int) -> casadi.DM:
    count = np.arange(rows * columns) + rows
    return casadi.DM((np.sin(count * count) / np.sqrt(columns)).reshape(rows, columns))


def peer_filter() -> casadi.Function:
    """The step of docs/examples/kalman/write_filter.cpp."""
    symbol = casadi.SX.sym
    x, p, u, z = symbol("x", 9), symbol("p", 9, 9), symbol("u", 4), symbol("z", 5)
    s, c = casadi.sin(x[6:]), casadi.cos(x[6:])
    up = casadi.vertcat(
        c[2] * s[1] * c[0] + s[2] * s[0], s[2] * s[1] * c[0] - c[2] * s[0], c[1] * c[0]
    )
    turn = (u[1] * s[0] + u[2] * c[0]) / c[1]
    rates = casadi.vertcat(u[0] + turn * s[1], u[1] * c[0] - u[2] * s[0], turn)
    drag = weights(3, 16) @ casadi.tanh(weights(16, 16) @ casadi.tanh(weights(16, 3) @ x[3:6]))
    predicted = x + 0.02 * casadi.vertcat(x[3:6], u[3] * up - casadi.DM([0, 0, 9.81]) + drag, rates)
    ranges = casadi.vertcat(*(casadi.norm_2(casadi.DM(place) - x[:3]) for place in BEACONS))
    expected, h = casadi.substitute([ranges, casadi.jacobian(ranges, x)], [x], [predicted])
    a = casadi.jacobian(predicted, x)
    spread = a @ p @ a.T + 1e-4 * casadi.DM.eye(9)
    cross = h @ spread
    factor = casadi.chol(cross @ h.T + 0.01 * casadi.DM.eye(5)).T
    half = casadi.solve(factor, cross)
    results = [predicted + half.T @ casadi.solve(factor, z - expected), spread - half.T @ half]
    return casadi.Function(
        "peer", [x, p, u, z], [casadi.densify(r) for r in results], {"cse": True}
    )


def run(*words: str | Path) -> str:
    return execute(list(words), TOP_TIMEOUT)


def code_bytes(path: Path) -> int:
    """With the constants, and without the C library's functions."""
    return int(run("llvm-size-22", path).splitlines()[1].split()[0])


def measure(programs: Path) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run(programs / "kalman", folder)
        generator = casadi.CodeGenerator("peer.c", {"casadi_real": "float"})
        generator.add(peer_filter())
        source = generator.generate(f"{folder}/")
        top: list[str | Path] = [programs / "toptool", "compile", folder / "filter.mlir"]
        run(*top, "-o", folder / "filter.topx")
        run(*top, "--emit=object", "-o", folder / "filter.o")
        run(*top, "--emit=object", "--arch=cortex-m4", "-o", folder / "small.o")
        run(*PEER_COMPILER, source, "-march=native", "-ffp-contract=fast", "-o", folder / "peer.o")
        run(*PEER_COMPILER, source, *CORTEX_M4, "-o", folder / "small_peer.o")
        libraries = programs.parent / "lib"
        run(
            *("clang-22", "-O2", ROOT / "tools/bench/kalman_clock.c", "-o", folder / "clock"),
            *(f"-I{folder}", f"-I{ROOT}/runtime/include", folder / "filter.o", folder / "peer.o"),
            *(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltop_runtime", "-lm"),
        )
        names = ("filter", "peer", "small", "small_peer")
        memory = re.findall(r"#define \w+_(\w+)_BYTES (\d+)", (folder / "small.h").read_text())
        return {
            "microseconds": json.loads(run(folder / "clock", folder / "filter.topx")),
            "bytes": {name: code_bytes(folder / f"{name}.o") for name in names},
            "memory": {kind.lower(): int(count) for kind, count in memory},
        }
