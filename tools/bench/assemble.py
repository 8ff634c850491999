#!/usr/bin/env python3
"""Compiles programs for GPUs, and has the vendors' tools accept every kernel. It needs no GPU.

It prints the most registers that any kernel uses, and fails if one spills them. Without files it
takes the benchmark's workloads, which need JAX.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = {"sm_": "cuda", "gfx": "rocm", "vulkan": "spirv"}
ARCHS = ["sm_80", "sm_90", "gfx90a", "gfx942", "gfx1100", "vulkan1.2"]

Words = Sequence[str | Path]


class Failure(Exception):
    """A tool refused the code, or a kernel spills."""


def output_of(*words: str | Path) -> str:
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False)
    except OSError as error:
        raise Failure(str(error)) from error
    if done.returncode != 0:
        raise Failure(done.stderr.strip() or f"{words[0]} ended with status {done.returncode}")
    return done.stdout + done.stderr


def most_registers(report: str, registers: str, spills: str) -> str:
    if spilled := sum(map(int, re.findall(spills, report))):
        raise Failure(f"registers are spilled ({spilled})")
    return str(max(map(int, re.findall(registers, report)), default=0))


def assemble(program: Words, arch: str, options: argparse.Namespace, folder: Path) -> str:
    target = next((name for prefix, name in TARGETS.items() if arch.startswith(prefix)), None)
    if target is None:
        raise Failure("no such GPU")
    code = folder / "code"
    flags = ["--target", target, "--arch", arch, "--emit", "binary"]
    output_of(options.toptool, "compile", *program, *flags, "-o", code)
    if target == "cuda":
        report = output_of(options.ptxas, "-v", f"-arch={arch}", code, "-o", folder / "cubin")
        return most_registers(report, r"Used (\d+) registers", r"(\d+) bytes spill stores")
    if target == "rocm":
        report = output_of(options.readelf, "--notes", "--dyn-syms", code)
        if missing := re.findall(r" UND +(\S+)", report):
            raise Failure(f"undefined symbols: {', '.join(missing)}")
        return most_registers(report, r"\.vgpr_count: +(\d+)", r"\.vgpr_spill_count: +(\d+)")
    output_of("spirv-val", "--target-env", "vulkan1.2", code)
    return "valid"


def exported_workloads(folder: Path) -> Iterator[tuple[str, Words]]:
    import numpy as np
    from workloads import WORKLOADS

    for name, make in WORKLOADS.items():
        program = make(np.random.default_rng(0), 1)
        source = folder / f"{name}.mlir"
        source.write_text(program.forward().as_text())
        yield name, [source, *program.gradient_flags()]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="programs, as toptool reads them")
    add("--grad", metavar="I,J", help="differentiate the files in these arguments")
    add("--archs", nargs="+", default=ARCHS, metavar="ARCH", help="(default: %(default)s)")
    add("--toptool", default=ROOT / "build/bin/toptool")
    add("--ptxas", default="ptxas", help="NVIDIA's assembler")
    add("--readelf", default="llvm-readelf-22")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    gradient = ["--as-written", f"--grad={options.grad}"] if options.grad else []
    files: list[tuple[str, Words]] = [(file.stem, [file, *gradient]) for file in options.files]
    failures = []
    print(" " * 20, *(f"{arch:>9}" for arch in options.archs))
    with tempfile.TemporaryDirectory() as folder:
        for name, program in files or exported_workloads(Path(folder)):
            cells = []
            for arch in options.archs:
                try:
                    cells.append(assemble(program, arch, options, Path(folder)))
                except Failure as failure:
                    cells.append("FAILED")
                    failures.append(f"{name} for {arch}: {failure}")
            print(f"{name:20}", *(f"{cell:>9}" for cell in cells), flush=True)
    for message in failures:
        print(message, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
