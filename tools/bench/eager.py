"""Times ops outside `jit` on Top's plug-in and on XLA: their first call, and later ones.

Run it with a Python that has the wheel installed.
"""

import os
import statistics
import time
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

Op = Callable[[jax.Array], object]
OPS: dict[str, Op] = {
    "add": lambda x: x + x,
    "scale": lambda x: 2 * x,
    "exp": jnp.exp,
    "sin": jnp.sin,
    "lgamma": jax.lax.lgamma,
    "erf_inv": jax.lax.erf_inv,
    "astype": lambda x: x.astype(jnp.int32),
    "sum": jnp.sum,
    "argmax": jnp.argmax,
    "cumsum": jnp.cumsum,
    "sort": jnp.sort,
    "matmul": lambda x: x @ x,
    "softmax": jax.nn.softmax,
    "transpose": jnp.transpose,
    "reshape": lambda x: x.reshape(-1),
    "concatenate": lambda x: jnp.concatenate([x, x]),
    "index": lambda x: x[1],
    "update": lambda x: x.at[0].set(1),
    "gcd": lambda x: jnp.gcd(x.astype(jnp.int32), 6),
    "to NumPy": lambda x: np.asarray(x + x),
    "from NumPy": lambda x: x + np.ones(x.shape, np.float32),
}
SIDES = (7, 8, 9, 33, 34)
LATER_CALLS = 500


def seconds(op: Op, side: int, device: jax.Device) -> tuple[float, float]:
    """The time of the first call on a square matrix, and the mean time of later ones."""
    x = jax.device_put(np.ones((side, side), np.float32), device)
    jax.clear_caches()
    with jax.default_device(device):
        start = time.perf_counter()
        jax.block_until_ready(op(x))
        compiled = time.perf_counter()
        for _ in range(LATER_CALLS - 1):
            op(x)
        jax.block_until_ready(op(x))
    return compiled - start, (time.perf_counter() - compiled) / LATER_CALLS


def main() -> None:
    os.environ["TOP_CACHE_DIR"] = ""
    jax.config.update("jax_platforms", "cpu,top")
    devices = [jax.devices(platform)[0] for platform in ("cpu", "top")]
    print(f"{'':12} {'first, ms':>15} {'later, µs':>15}\n{'':12}", *2 * ["    XLA     Top"])
    ratios = []
    for name, op in OPS.items():
        times = [[seconds(op, side, device) for device in devices] for side in SIDES]
        xla, top = np.median(times, axis=0) * [1e3, 1e6]
        print(f"{name:12} {xla[0]:7.1f} {top[0]:7.1f} {xla[1]:7.1f} {top[1]:7.1f}", flush=True)
        ratios.append(top / xla)
    first, later = map(statistics.geometric_mean, zip(*ratios, strict=True))
    print(f"Top's time over XLA's, as geometric means: {first:.2f} first, and {later:.2f} later")


if __name__ == "__main__":
    main()
