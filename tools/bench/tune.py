"""Times the benchmark's workloads with each of some values of a tuning parameter.

Each figure is a time over that of the default, as the median of rounds in which the two alternate.
`toptool compile FILE --emit machine` lists the parameters.
"""

import argparse
import json
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from contestants import TOP_TIMEOUT, Top
from measure import Failure, execute
from workloads import WORKLOADS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("tools/dev tune", description=__doc__)
    add = parser.add_argument
    add("parameter", help="such as k-block, or 3:k-block for kernel 3 alone")
    add("values", nargs="+", type=int, metavar="VALUE")
    add("--only", nargs="+", choices=WORKLOADS, metavar="WORKLOAD", help="default: all")
    add("--device", default="cpu", help="as toptool takes it (default: cpu)")
    add("--rounds", type=int, default=3, help="turns for each value (default: 3)")
    add("--seconds", type=float, default=0.15, help="the length of a turn (default: 0.15)")
    add("--bin", type=Path, required=True, help="the folder of toptool")
    add("--cache", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    return options


def bench_command(name: str, folder: Path, options: argparse.Namespace) -> list[str | Path]:
    """Writes the workload's files, and returns the command that times it."""
    program = WORKLOADS[name](np.random.default_rng(0), 1)
    top = Top(options.bin / "toptool", program, folder)
    flags = ["--json", f"--device={options.device}", f"--seconds={options.seconds}"]
    return [top.toptool, "bench", *top.words, *flags]


def ratios(command: Sequence[str | Path], options: argparse.Namespace) -> list[float]:
    def time(*flags: str) -> float:
        return float(json.loads(execute([*command, *flags], TOP_TIMEOUT))["median_us"])

    rounds = []
    for _ in range(options.rounds):
        default = time()
        rounds.append([time(f"--tune={options.parameter}={v}") / default for v in options.values])
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def print_row(name: str, cells: Sequence[str]) -> None:
    print(f"{name:20}", *(f"{cell:>9}" for cell in cells), flush=True)


def main() -> None:
    options = parse_options()
    print_row(options.parameter, [str(value) for value in options.values])
    rows = []
    for name in options.only or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            try:
                rows.append(ratios(bench_command(name, Path(folder), options), options))
            except Failure as failure:
                sys.exit(f"{name}: {failure}")
        print_row(name, [f"{ratio:.3f}" for ratio in rows[-1]])
    means = [statistics.geometric_mean(column) for column in zip(*rows, strict=True)]
    print_row("geometric mean", [f"{mean:.3f}" for mean in means])


if __name__ == "__main__":
    main()
