"""Races Top against JAX and other peers, after checking that their answers agree."""

import argparse
import datetime
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path
from typing import Any

import contestants
import jax
import numpy as np
import objects
import orders
import report
import solver_peers
import symbolic
from contestants import Contestant, Iree, Jax, Library, Top
from libraries import LIBRARIES
from measure import Failure, Figures, Race, Row, Timeout, compare, execute
from numerics import NUMERICS
from numpy.random import Generator
from specialists import SPECIALISTS
from workloads import WORKLOADS, Program

ROOT = Path(__file__).resolve().parents[2]
PARTS = (
    "race",
    "libraries",
    "specialists",
    "solvers",
    "objects",
    "growth",
    "symbolic",
    "numerics",
    "orders",
    "overheads",
    "replicas",
)
OWN_PROGRAMS = ("orders", "overheads", "replicas")
PACKAGES = {
    "JAX": "jax",
    "IREE": "iree-base-compiler",
    "PyTorch": "torch",
    "ONNX Runtime": "onnxruntime",
    "NumPy": "numpy",
    "Diffrax": "diffrax",
    "CasADi": "casadi",
}
OP_COUNTS = (1_000, 10_000, 100_000)


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(text)
    return float(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/dev bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help="workloads to run (default: all)")
    add("--parts", nargs="*", choices=PARTS, default=PARTS, help="what to measure (default: all)")
    add("--without", nargs="+", choices=["IREE", "PyTorch"], default=[], help="peers to leave out")
    add("--scale", type=positive, default=10, help="the size for `growth` (default: 10)")
    add("--rounds", type=int, default=3, help="turns for each contestant (default: 3)")
    add("--seconds", type=positive, default=0.15, help="the length of a turn (default: 0.15)")
    add("--timeout", type=positive, default=15, help="seconds for a step of IREE or `overheads`")
    add("--recompile", action="store_true", help="forget IREE's compiled modules first")
    add("--write", action="store_true", help="put each part's last whole run in the manual")
    add("--bin", type=Path, default=ROOT / "build/bin", help="the folder of toptool")
    add("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    known = [*symbolic.NAMES, *NUMERICS, *LIBRARIES, *SPECIALISTS]
    if unknown := [name for name in options.names if name not in known]:
        parser.error(f"no workload {unknown[0]}; choose from {', '.join(known)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if options.write and options.names:
        parser.error("--write needs all the workloads")
    for part in options.parts:
        program = options.bin / (f"bench_{part}" if part in OWN_PROGRAMS else "toptool")
        if not program.exists():
            parser.error(f"{program} is missing; run tools/dev build {program.name}")
    return options


def installed_version(peer: str) -> str | None:
    try:
        return metadata.version(PACKAGES[peer])
    except metadata.PackageNotFoundError:
        return None


def take_turns(field: dict[str, Contestant], rounds: int, seconds: float) -> Row:
    """The first contestant's answer is the reference."""
    first = next(iter(field))
    row = {first: Figures()}
    expected = field[first].answer(row[first])
    for turn in range(rounds):
        for who, contestant in list(field.items()):
            try:
                if who not in row:
                    row[who] = Figures()
                    compare(contestant.answer(row[who]), expected)
                # IREE can take seconds for a call, and then more rounds would tell nothing new.
                if turn and who == "IREE" and row[who].run_ms[0] > 10 * row[first].run_ms[0]:
                    continue
                contestant.time_round(row[who], seconds)
            except Failure as failure:
                row[who] = Figures(failure=str(failure))
                del field[who]
    return row


def race_one(
    name: str, program: Program, peers: Collection[str], rounds: int, options: argparse.Namespace
) -> Row:
    whole = program.whole()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        top = Top(options.bin / "toptool", program, folder)
        field: dict[str, Contestant] = {"JAX": Jax(whole, program), "Top": top}
        if "IREE" in peers:
            cache, results = options.cache / "iree", len(jax.tree.leaves(whole.out_info))
            field["IREE"] = Iree(
                whole.as_text(), top.inputs, results, folder, cache, options.timeout
            )
        if "PyTorch" in peers:
            import dense  # It imports PyTorch, which may be missing.

            if name in dense.TWINS:
                field["PyTorch"] = Library(dense.bind(name, program))
        row = take_turns(field, rounds, options.seconds)
    print(report.progress(name, row), file=sys.stderr, flush=True)
    return row


def chosen(names: Collection[str], options: argparse.Namespace) -> list[str]:
    return [name for name in options.names or names if name in names]


def race(scale: float, peers: Collection[str], rounds: int, options: argparse.Namespace) -> Race:
    return {
        name: race_one(
            name, WORKLOADS[name](np.random.default_rng(0), scale), peers, rounds, options
        )
        for name in chosen(WORKLOADS, options)
    }


def against_jax(
    makers: Mapping[str, Callable[[Generator], Program]], options: argparse.Namespace
) -> Race:
    return {
        name: race_one(name, makers[name](np.random.default_rng(0)), [], options.rounds, options)
        for name in chosen(makers, options)
    }


def against_specialists(options: argparse.Namespace) -> Race:
    rows = {}
    for name in chosen(SPECIALISTS, options):
        program, peer, call = SPECIALISTS[name](np.random.default_rng(0))
        with tempfile.TemporaryDirectory() as scratch:
            top = Top(options.bin / "toptool", program, Path(scratch))
            rows[name] = take_turns(
                {peer: Library(call), "Top": top}, options.rounds, options.seconds
            )
        print(report.progress(name, rows[name]), file=sys.stderr, flush=True)
    return rows


def overheads(options: argparse.Namespace) -> dict[str, Any]:
    program = options.bin / "bench_overheads"

    def stage(name: str, count: int) -> float | None:
        try:
            return float(execute([program, name, str(count)], options.timeout))
        except Timeout:
            return None

    stages = {n: [stage(s, n) for s in ("trace", "grad", "compile")] for n in OP_COUNTS}
    calls = json.loads(execute([program, "call"], contestants.TOP_TIMEOUT))
    module = json.loads(execute([program, "module"], contestants.TOP_TIMEOUT))
    return {"calls": calls, "module": module, "stages": stages, "timeout": options.timeout}


def replicas(options: argparse.Namespace) -> dict[str, Any]:
    mpirun = shutil.which("mpirun")
    if not mpirun or contestants.CORES < 2:
        return {}
    # Unbound, a replica that has slept may wake on the other's core.
    binding = ["--use-hwthread-cpus", "--bind-to", "hwthread"]
    launch = [mpirun, "--allow-run-as-root", *binding, "-n", "2"]
    program = options.bin / "bench_replicas"
    return {"times": json.loads(execute([*launch, program], contestants.TOP_TIMEOUT))}


def describe(peers: Sequence[str]) -> str:
    """When, where and against what a part was measured."""
    vectors = {"avx512f": " with AVX-512", "avx2": " with AVX2"}
    widest = next((text for flag, text in vectors.items() if flag in contestants.features()), "")
    against = ", ".join(f"{peer} {installed_version(peer)}" for peer in peers)
    return (
        f"Measured on {datetime.date.today()}, on {contestants.CORES} cores of "
        f"{contestants.processor()}{widest}{f', against {against}' if peers else ''}."
    )


def main() -> int:
    options = parse_options()
    contestants.keep_freed_memory()
    if options.recompile:
        shutil.rmtree(options.cache / "iree", ignore_errors=True)
    absent = {peer: "left out" for peer in options.without}
    absent |= {peer: "not installed" for peer in PACKAGES if not installed_version(peer)}
    peers = [peer for peer in report.PEERS if peer not in absent]
    if options.parts and os.getloadavg()[0] > 0.5 * contestants.CORES:
        print("The machine has been busy in the last minute; times may be noisy.", file=sys.stderr)
    # XLA's start-up is not a part of any workload's compile time.
    jax.jit(lambda x: x + 1)(1.0)
    # Otherwise JAX would turn large constants into arguments that the text does not give.
    jax.config.update("jax_embedded_constants_max_bytes", -1)

    saved = options.cache / "results"
    saved.mkdir(parents=True, exist_ok=True)
    sections: list[str] = []

    def finish(part: str, results: dict[str, Any]) -> None:
        text = json.dumps(results, default=asdict)
        if not options.names:
            (saved / f"{part}.json").write_text(text)
        sections.append(report.SECTIONS[part](json.loads(text)))

    small: Race = {}
    large: Race = {}
    others: list[Race] = []

    def finish_race(part: str, rows: Race, *against: str) -> None:
        others.append(rows)
        if rows:
            finish(part, {"setting": describe(against), "rows": rows})

    if "race" in options.parts:
        small = race(1, peers, options.rounds, options)
        finish("race", {"setting": describe(peers), "absent": absent, "rows": small})
    if "libraries" in options.parts:
        finish_race("libraries", against_jax(LIBRARIES, options), "JAX")
    if "specialists" in options.parts:
        finish_race("specialists", against_specialists(options), "ONNX Runtime", "NumPy")
    if "solvers" in options.parts:
        setting = describe(["Diffrax", "CasADi"])
        finish("solvers", {"setting": setting, "rows": solver_peers.measure(options.bin)})
    if "objects" in options.parts:
        finish("objects", {"setting": describe(["CasADi"]), **objects.measure(options.bin)})
    if "growth" in options.parts:
        small = small or race(1, [], 1, options)
        large = race(options.scale, [], 1, options)
        setting = describe(["JAX"])
        finish(
            "growth", {"setting": setting, "scale": options.scale, "small": small, "large": large}
        )
    if "symbolic" in options.parts:
        with tempfile.TemporaryDirectory() as scratch:
            speeds = symbolic.measure(
                options.bin / "toptool",
                options.names,
                Path(scratch),
                options.rounds,
                options.seconds,
            )
        if speeds:
            finish("symbolic", {"setting": describe([]), "rows": speeds})
    if "numerics" in options.parts:
        finish_race("numerics", against_jax(NUMERICS, options), "JAX")
    if "orders" in options.parts:
        finish("orders", orders.measure(options.bin / "bench_orders"))
    if "overheads" in options.parts:
        finish("overheads", {"setting": describe([]), **overheads(options)})
    if "replicas" in options.parts:
        sections.append(report.replicas_section({"setting": describe([]), **replicas(options)}))
    print("\n\n".join(sections))
    if options.write:
        report.write_page(ROOT / "docs/performance.md", saved)
    rows = [row for part in (small, large, *others) for row in part.values()]
    return int(any(row["Top"].failure for row in rows))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"tools/dev bench: {failure}")
