"""The bundle's own programs: for the kernels that the benchmark misses, and in half precision."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike
from numpy.random import Generator
from workloads import (
    WORKLOADS,
    Program,
    Workload,
    causal_attention,
    layer_norm,
    normal,
    scaled,
    weights,
)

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


@check
def small_loops(rng: Generator, _: float) -> Program:
    def settle(start: Array) -> object:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            return 0.7 * state[0] + 0.01 * state[0][::-1], state[1] + 1

        return lax.while_loop(lambda state: state[0].sum() > 1e-3, step, (start, jnp.int32(0)))

    return Program(jax.vmap(settle), [rng.uniform(1, 1000, (3000, 3))])


@check
def spectra(rng: Generator, _: float) -> Program:
    def roots(x: Array) -> list[Array]:
        values, vectors = jnp.linalg.eigh(x @ x.mT)
        u, singular, vh = jnp.linalg.svd(x)
        return [(vectors * values[:, None]) @ vectors.mT, singular, u @ vh]

    return Program(roots, [rng.normal(size=(200, 6, 6))])


def softmax_rows(x: Array) -> Array:
    return (jax.nn.softmax(x) * jnp.cumsum(x, 0)).sum()


def recurrence(x: Array) -> Array:
    return lax.scan(lambda h, row: (jnp.tanh(0.5 * h + row), None), x[0], x)[0].sum()


# Each is compiled for any number of rows, and differentiated.
SYMBOLIC: dict[str, Callable[[Array], Array]] = {
    "softmax_rows": softmax_rows,
    "recurrence": recurrence,
    "gram": lambda x: jnp.tanh(x @ x.T / 100).sum(),
    "sorted_columns": lambda x: (jnp.sort(x, 0)[0] ** 2).sum(),
}


def half_attention(dtype: DTypeLike, rng: Generator, scale: float) -> Program:
    length = scaled(4096, scale**0.5)
    return Program(causal_attention, [normal(rng, 8, length, 64).astype(dtype) for _ in range(3)])


def half_transformer(
    dtype: DTypeLike, wrt: tuple[int, ...], rng: Generator, scale: float
) -> Program:
    """A layer as wide as GPT-2's smallest."""
    length = scaled(1024, scale)

    def normed(x: Array) -> Array:
        return layer_norm(x.astype(jnp.float32)).astype(dtype)

    def loss(qkv: Array, out: Array, up: Array, down: Array, x: Array) -> Array:
        q, k, v = (normed(x) @ qkv).reshape(-1, length, 3, 12, 64).transpose(2, 0, 3, 1, 4)
        x = x + causal_attention(q, k, v).transpose(0, 2, 1, 3).reshape(x.shape) @ out
        x = x + jax.nn.gelu(normed(x) @ up) @ down
        return (x.astype(jnp.float32) ** 2).sum(-1).mean().astype(dtype)

    params = [weights(rng, *s) for s in [(768, 2304), (768, 768), (768, 3072), (3072, 768)]]
    return Program(loss, [x.astype(dtype) for x in [*params, normal(rng, 4, length, 768)]], wrt)


RACES: dict[str, Workload] = WORKLOADS | {
    "attention_bf16": partial(half_attention, jnp.bfloat16),
    "transformer_f16": partial(half_transformer, jnp.float16, ()),
    "transformer_bf16": partial(half_transformer, jnp.bfloat16, ()),
    "transformer_bf16_grad": partial(half_transformer, jnp.bfloat16, (0, 1, 2, 3)),
}
