"""Compares the orders that `einsum` chooses with opt_einsum's default, by opt_einsum's count."""

import statistics
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import opt_einsum

COUNTS = (100, 150, 200)
SEEDS = range(4)


@dataclass
class Network:
    operands: list[list[int]]
    result: list[int]
    sizes: list[int]


def chain(rng: np.random.Generator, count: int) -> Network:
    sizes = rng.integers(2, 100, count + 1).tolist()
    return Network([[i, i + 1] for i in range(count)], [0, count], sizes)


def overlap(rng: np.random.Generator, count: int) -> Network:
    """Of two matrix product states. Site i has the spin 3i, and bonds 3i + 1 and 3i + 2."""
    sites = count // 2
    operands = [
        [3 * i] + [3 * cut + side for cut in (i - 1, i) if 0 <= cut < sites - 1]
        for side in (1, 2)
        for i in range(sites)
    ]
    return Network(
        operands, [], [int(rng.integers(4, 64)) if i % 3 else 2 for i in range(3 * sites)]
    )


def regular(rng: np.random.Generator, count: int) -> Network:
    while True:
        edges = np.sort(rng.permutation(np.arange(3 * count) // 3).reshape(-1, 2))
        if np.all(edges[:, 0] != edges[:, 1]) and len(np.unique(edges, axis=0)) == len(edges):
            operands = [np.nonzero(edges == i)[0].tolist() for i in range(count)]
            return Network(operands, [], [2] * len(edges))


FAMILIES: dict[str, Callable[[np.random.Generator, int], Network]] = {
    "Matrix chains": chain,
    "Matrix product states": overlap,
    "Random 3-regular networks": regular,
}


def compare(program: Path, network: Network) -> tuple[float, float]:
    """How many times cheaper Top's order is, and the seconds that it took to find."""

    def spell(labels: list[int]) -> str:
        return "".join(chr(0x4E00 + label) for label in labels)

    subscripts = ",".join(map(spell, network.operands)) + "->" + spell(network.result)
    shapes = [[network.sizes[label] for label in labels] for labels in network.operands]
    text = "\n".join([subscripts, *(" ".join(map(str, shape)) for shape in shapes)])
    seconds, *steps = subprocess.check_output([program], input=text, encoding="utf-8").splitlines()
    order = [tuple(map(int, step.split())) for step in steps]
    theirs, ours = (
        float(opt_einsum.contract_path(subscripts, *shapes, shapes=True, optimize=how)[1].opt_cost)
        for how in ("auto", order)
    )
    return theirs / ours, float(seconds)


def measure(program: Path) -> dict[str, Any]:
    rows = {
        name: [compare(program, make(np.random.default_rng(s), n)) for n in COUNTS for s in SEEDS]
        for name, make in FAMILIES.items()
    }
    return {"version": opt_einsum.__version__, "rows": rows}


def section(results: Mapping[str, Any]) -> str:
    lines = [
        "## Contraction orders",
        "",
        f"The operations in the default order of opt_einsum {results['version']}, over those in "
        f"Top's, on {len(COUNTS) * len(SEEDS)} networks of each kind with {COUNTS[0]} to "
        f"{COUNTS[-1]} tensors:",
        "",
        "| Networks | Least | Geometric mean | Longest search |",
        "|---|--:|--:|--:|",
    ]
    for name, row in results["rows"].items():
        gains, seconds = zip(*row, strict=True)
        mean = statistics.geometric_mean(gains)
        lines.append(f"| {name} | {min(gains):.2f} | {mean:.3g} | {max(seconds) * 1e3:.0f} ms |")
    return "\n".join(lines)
