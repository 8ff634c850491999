"""Times programs with symbolic sizes against the same programs with those sizes bound."""

import json
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export, lax
from measure import compare, execute
from workloads import WORKLOADS, Program, layer_norm

TIMEOUT = 120


@dataclass(frozen=True)
class Case:
    program: Program
    shapes: Sequence[str]  # Of the arguments, as jax.export reads them.
    sizes: dict[str, int]


def convolve(x: Array, kernel: Array) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)


def attend(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.softmax(jnp.einsum("bqd,bkd->bqk", q, k) / 8) @ v


def pool(x: Array) -> Array:
    return lax.reduce_window(x, -np.inf, lax.max, (2, 2), (2, 2), "VALID")


def stencil(x: Array) -> Array:
    p = jnp.pad(x, 1)
    return p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * x


def picks(x: Array) -> Array:
    return jnp.arange(x.shape[0]) * 7919 % x.shape[0]


SQUARE = {"n": 2000, "m": 2000}
# Each function, the shapes of its f32 arguments, and the sizes to time it at.
OPS: dict[str, tuple[Callable[..., Array], list[str], dict[str, int]]] = {
    "elementwise": (lambda x, y: jnp.tanh(x) * y + 1, ["n,m", "n,m"], SQUARE),
    "broadcast": (lambda x, y: jnp.exp(x[:, None] - y), ["n", "m"], SQUARE),
    "sum": (jnp.sum, ["n,m"], SQUARE),
    "row_sums": (lambda x: x.sum(1), ["n,m"], SQUARE),
    "short_rows": (lambda x: (x * x).sum(1), ["n,m"], {"n": 20_000, "m": 200}),
    "column_sums": (lambda x: x.sum(0), ["n,m"], SQUARE),
    "wide_sums": (lambda x: x.sum(0), ["n,m"], {"n": 64, "m": 100_000}),
    "argmax": (lambda x: x.argmax(1).astype(x.dtype), ["n,m"], SQUARE),
    "softmax": (jax.nn.softmax, ["n,m"], SQUARE),
    "layer_norm": (layer_norm, ["n,m"], SQUARE),
    "transpose": (jnp.transpose, ["n,m"], SQUARE),
    "flatten": (lambda x: x.T.reshape(-1) * 2, ["n,m"], SQUARE),
    "reverse": (lambda x: x[::-1, ::-1], ["n,m"], SQUARE),
    "concatenate": (lambda x, y: jnp.concatenate([x, y], 1), ["n,m", "n,m"], SQUARE),
    "stencil": (stencil, ["n,m"], SQUARE),
    "pool": (pool, ["2*n,2*m"], {"n": 1000, "m": 1000}),
    "gather": (lambda x: x[picks(x)], ["n,m"], SQUARE),
    "scatter": (lambda x: jnp.zeros_like(x).at[picks(x)].add(x), ["n,m"], SQUARE),
    "cumsum": (lambda x: jnp.cumsum(x, 0), ["n,m"], SQUARE),
    "sort": (jnp.sort, ["n,m"], {"n": 100, "m": 1000}),
    "top_k": (lambda x: lax.top_k(x, 5)[0], ["n,m + 5"], {"n": 1000, "m": 995}),
    "random": (
        lambda x: x + jax.random.normal(jax.random.key(0), x.shape, x.dtype),
        ["n"],
        {"n": 10**6},
    ),
    "matvec": (jnp.matmul, ["n,m", "m"], SQUARE),
    "product": (jnp.matmul, ["n,k", "k,m"], {"n": 500, "k": 500, "m": 500}),
    "gram": (lambda x: x.T @ x, ["n,m"], {"n": 2000, "m": 300}),
    "batched": (jnp.matmul, ["b,n,n", "b,n,n"], {"b": 50, "n": 100}),
    "convolution": (convolve, ["b,n,m,16", "3,3,16,32"], {"b": 4, "n": 100, "m": 100}),
    "heads": (attend, ["b,n,k"] * 3, {"b": 4, "n": 500, "k": 64}),
}
GRADIENTS = ("softmax", "layer_norm", "stencil", "pool", "convolution", "heads")


def op_case(name: str, differentiate: bool) -> Case:
    function, shapes, sizes = OPS[name]
    rng = np.random.default_rng(0)

    def number(size: str) -> int:
        terms = (term.split("*") for term in size.split(" + "))
        return sum(int(np.prod([sizes.get(word) or int(word) for word in t])) for t in terms)

    args = [rng.standard_normal(list(map(number, s.split(","))), np.float32) for s in shapes]
    if not differentiate:
        return Case(Program(function, args), shapes, sizes)
    program = Program(lambda *xs: (function(*xs) ** 3).sum(), args, tuple(range(len(args))))
    return Case(program, shapes, sizes)


def workload_case(name: str, scale: float) -> Case:
    """The sizes that grow with a workload's scale become symbols."""
    program, other = (WORKLOADS[name](np.random.default_rng(0), s) for s in (scale, scale / 2))
    symbols: dict[int, str] = {}
    shapes = [
        ",".join(
            str(size) if size == smaller else symbols.setdefault(size, f"n{len(symbols)}")
            for size, smaller in zip(arg.shape, twin.shape, strict=True)
        )
        for arg, twin in zip(program.args, other.args, strict=True)
    ]
    return Case(program, shapes, {symbol: size for size, symbol in symbols.items()})


NAMES = [*WORKLOADS, *OPS, *(f"{name}_grad" for name in GRADIENTS)]


def cases(names: Sequence[str], scale: float) -> Iterator[tuple[str, Case]]:
    for name in names:
        if name in WORKLOADS:
            yield name, workload_case(name, scale)
        elif name in NAMES:
            yield name, op_case(name.removesuffix("_grad"), name not in OPS)


def prepare(toptool: Path, case: Case, folder: Path) -> None:
    """Compiles `symbolic.topx` and `static.topx`, and checks that they agree on `inputs.npz`."""
    scope = export.SymbolicScope()
    specs = [
        jax.ShapeDtypeStruct(export.symbolic_shape(shape, scope=scope), arg.dtype)
        for shape, arg in zip(case.shapes, case.program.args, strict=True)
    ]
    source = folder / "program.mlir"
    source.write_text(export.export(jax.jit(case.program.function))(*specs).mlir_module())
    np.savez(folder / "inputs.npz", *case.program.args)
    gradient = case.program.gradient_flags()
    bind = "--bind=" + ",".join(f"{symbol}={size}" for symbol, size in case.sizes.items())
    answers = []
    for build, options in ("static", [bind]), ("symbolic", []):
        module, output = folder / f"{build}.topx", folder / "answer.npz"
        execute([toptool, "compile", source, *options, *gradient, "-o", module], TIMEOUT)
        execute([toptool, "run", module, "--input", folder / "inputs.npz", "-o", output], TIMEOUT)
        with np.load(output) as results:
            answers.append([results[key] for key in results.files])
    compare(answers[1], answers[0])


def time_both(toptool: Path, folder: Path, rounds: int, seconds: float) -> dict[str, float]:
    reports: dict[str, list[Any]] = {"static": [], "symbolic": []}
    for _ in range(rounds):
        for build, found in reports.items():
            words: list[str | Path] = [folder / f"{build}.topx", "--input", folder / "inputs.npz"]
            text = execute([toptool, "bench", *words, f"--seconds={seconds}", "--json"], TIMEOUT)
            found.append(json.loads(text))
    pairs = zip(reports["static"], reports["symbolic"], strict=True)
    figures = {"speed": statistics.median(a["median_us"] / b["median_us"] for a, b in pairs)}
    for build, found in reports.items():
        figures[f"{build}_ms"] = statistics.median(each["median_us"] for each in found) / 1e3
        figures[f"{build}_mb"] = found[0]["temp_bytes"] / 1e6
    return figures


def measure(
    toptool: Path, names: Sequence[str], folder: Path, rounds: int, seconds: float
) -> dict[str, dict[str, float]]:
    rows = {}
    for name, case in cases(names or NAMES, scale=4):
        prepare(toptool, case, folder)
        rows[name] = time_both(toptool, folder, rounds, seconds)
        print(f"{name:18} symbolic: {rows[name]['speed']:.2f}×", file=sys.stderr, flush=True)
    return rows
