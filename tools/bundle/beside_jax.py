"""Reads the times that a bundle printed, and times JAX on the same workloads and inputs."""

import statistics
import sys

import jax
from cases import make_case
from measure import median_ms
from workloads import WORKLOADS, Program


def microseconds(program: Program, precision: str, seconds: float) -> float:
    with jax.default_matmul_precision(precision):
        compiled = program.whole().compile()
    args = jax.device_put(list(program.args))
    return 1e3 * median_ms(lambda: jax.block_until_ready(compiled(*args)), seconds)


def main() -> None:
    scale, seconds = map(float, sys.argv[1:])
    print(f"\nBeside JAX {jax.__version__} on {jax.devices()[0].device_kind}, in microseconds.")
    print("Top multiplies in full precision. By default JAX may round f32 operands to TF32.")
    print(f"{'':20}{'Top':>12}{'JAX, full':>12}{'JAX/Top':>9}{'JAX, default':>14}{'JAX/Top':>9}")
    ratios = []
    for line in sys.stdin:
        match line.split():
            case [name, "ok", time, "us"] if name in WORKLOADS:
                program, top = make_case(name, scale), float(time)
                full = microseconds(program, "highest", seconds)
                default = microseconds(program, "default", seconds)
                ratios.append((full / top, default / top))
                row = f"{top:12.1f}{full:12.1f}{full / top:9.2f}{default:14.1f}{default / top:9.2f}"
                print(f"{name:20}{row}", flush=True)
    if ratios:
        full, default = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print(f"{'geometric mean':44}{full:9.2f}{default:23.2f}")


if __name__ == "__main__":
    main()
