"""What a bundle runs: the benchmark's workloads, and programs for the kernels that they miss."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from workloads import WORKLOADS, Program, Workload, normal

# A prime, so that no two rows of a matrix that repeats it are the same.
PERIOD = 65521

CHECKS: dict[str, Workload] = {}


def check(make: Workload) -> Workload:
    CHECKS[make.__name__] = make
    return make


def whole(rng: Generator, *shape: int) -> np.ndarray:
    """Numbers whose products and sums are exact, whatever is rounded to half precision."""
    return rng.integers(-1, 2, shape).astype(np.float32)


@check
def half_products(rng: Generator, _: float) -> Program:
    def products(a: Array, b: Array) -> list[Array]:
        results = []
        for dtype in jnp.float16, jnp.bfloat16:
            x, y = a.astype(dtype), b.astype(dtype)
            results.append(jnp.maximum(jnp.matmul(x, y, preferred_element_type=jnp.float32), 0))
            results.append((y.T @ x.T).astype(jnp.float32))
        return results

    return Program(products, [whole(rng, 150, 200), whole(rng, 200, 137)])


@check
def plain_products(rng: Generator, _: float) -> Program:
    """Large enough for the vendor's library, in each way that it takes a matrix."""

    def products(a: Array, b: Array) -> list[Array]:
        wide, half = a.astype(jnp.float64), a.astype(jnp.bfloat16)
        return [
            jnp.einsum("bik,bjk->bij", a, b),
            jnp.einsum("bki,bkj->bij", wide, wide[..., :300]),
            jnp.einsum("bik,bjk->bij", half, b.astype(jnp.bfloat16)).astype(jnp.float32),
        ]

    return Program(products, [whole(rng, 2, 512, 520), whole(rng, 2, 272, 520)])


@check
def byte_product(rng: Generator, _: float) -> Program:
    def product(a: Array, b: Array) -> Array:
        return jnp.matmul(a, b, preferred_element_type=jnp.int32)

    sizes = [(130, 260), (260, 70)]
    return Program(product, [rng.integers(-128, 128, size, dtype=np.int8) for size in sizes])


@check
def reductions(rng: Generator, _: float) -> Program:
    def reduce(x: Array) -> list[Array]:
        return [x.sum(), x.max(0), x.min(2), x.sum((0, 2)), x.argmax(1), x.transpose(2, 0, 1)]

    return Program(reduce, [normal(rng, 37, 129, 67)])


@check
def sorts_and_scans(rng: Generator, _: float) -> Program:
    def order(x: Array, counts: Array) -> list[Array]:
        rows = x.reshape(50, -1)
        return [jnp.sort(x), jnp.argsort(rows), lax.cummax(rows), jnp.cumsum(counts)]

    return Program(order, [normal(rng, 20_000), rng.integers(9, size=50_001, dtype=np.int32)])


@check
def scatters(rng: Generator, _: float) -> Program:
    def scatter(x: Array, bins: Array) -> list[Array]:
        start = jnp.zeros(300)
        counts = jnp.zeros(300, jnp.int32).at[bins].add(1)
        return [start.at[bins].add(x), start.at[bins].max(x), counts]

    return Program(scatter, [rng.normal(size=40_000), rng.integers(300, size=40_000)])


@check
def loops_and_branches(rng: Generator, _: float) -> Program:
    def settle(x: Array) -> tuple[Array, Array]:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            y, count = state
            return lax.cond(y.mean() > 2, jnp.sqrt, lambda z: 0.9 * z, y), count + 1

        y, count = lax.while_loop(lambda state: state[0].max() > 0.01, step, (x, jnp.int32(0)))
        return y, count

    return Program(settle, [rng.uniform(1, 1.5, 5000) * np.repeat([1e-2, 1e2], 2500)])


@check
def functions(rng: Generator, _: float) -> Program:
    def apply(x: Array) -> list[Array]:
        each = [jnp.exp, jnp.log, jnp.sin, jnp.tanh, lax.erf, lax.lgamma, lax.rsqrt, jnp.log1p]
        return [f(y) for y in (x, x.astype(jnp.float32)) for f in each]

    return Program(apply, [rng.uniform(0.01, 5, 3001)])


CASES = WORKLOADS | CHECKS


def period_of(array: np.ndarray) -> np.ndarray:
    return array.ravel()[:PERIOD]


def folded(array: np.ndarray) -> np.ndarray:
    """The sum of the array's periods."""
    flat = array.ravel()
    if len(flat) <= PERIOD:
        return flat
    periods = np.pad(flat, (0, -len(flat) % PERIOD)).reshape(-1, PERIOD)
    return np.asarray(periods.sum(0, dtype=flat.dtype))


def make_case(name: str, scale: float) -> Program:
    program = CASES[name](np.random.default_rng(0), scale)
    return replace(program, args=[np.resize(period_of(x), x.shape) for x in program.args])


def expected_results(program: Program) -> list[np.ndarray]:
    results = program.whole().compile()(*program.args)
    return [folded(np.asarray(leaf)) for leaf in jax.tree.leaves(results)]
