"""Small solves, Fourier transforms and large factorisations, which race against JAX alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator
from workloads import Pair, Program


def kalman_solve_grad(rng: Generator) -> Program:
    """2,000 steps, with six states and three sensors."""

    def log_likelihood(transition: Array, noise: Array, sensors: Array, readings: Array) -> Array:
        def step(state: Pair, reading: Array) -> tuple[Pair, Array]:
            mean = transition @ state[0]
            covariance = transition @ state[1] @ transition.T + jnp.diag(noise**2)
            innovation = sensors @ covariance @ sensors.T + 0.1 * jnp.eye(3)
            error = reading - sensors @ mean
            gain = jnp.linalg.solve(innovation, sensors @ covariance).T
            misfit = error @ jnp.linalg.solve(innovation, error)
            updated = mean + gain @ error, covariance - gain @ sensors @ covariance
            return updated, -(misfit + jnp.linalg.slogdet(innovation)[1]) / 2

        return jnp.sum(lax.scan(step, (jnp.zeros(6), jnp.eye(6)), readings)[1])

    transition = 0.8 * np.eye(6) + 0.05 * rng.standard_normal((6, 6))
    sensors, readings = rng.standard_normal((3, 6)), rng.standard_normal((2000, 3))
    args = [transition, rng.uniform(0.1, 0.3, 6), sensors, readings]
    return Program(log_likelihood, args, (0, 1, 2))


def noise(rng: Generator, dtype: str, *shape: int) -> np.ndarray:
    parts = rng.standard_normal((2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0], dtype)


def positive(rng: Generator, dtype: str, *shape: int) -> np.ndarray:
    root = noise(rng, dtype, *shape)
    return np.asarray(root @ root.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1]), dtype)


def solve(a: Array) -> Array:
    return jnp.asarray(jnp.linalg.solve(a, jnp.ones_like(a[..., :1])))


# The signs of vectors are open.
def eigh(a: Array) -> list[Array]:
    return [jnp.abs(part) for part in jnp.linalg.eigh(a)]


def svd(a: Array) -> list[Array]:
    return [jnp.abs(part) for part in jnp.linalg.svd(a, full_matrices=False)]


def call(
    function: Callable[..., Any],
    make: Callable[..., np.ndarray],
    dtype: str,
    shape: tuple[int, ...],
    rng: Generator,
) -> Program:
    return Program(function, [make(rng, dtype, *shape)])


CALLS: list[tuple[Callable[..., Any], Callable[..., np.ndarray], str, tuple[int, ...]]] = [
    (solve, positive, "float32", (20_000, 3, 3)),
    (solve, positive, "float64", (5_000, 8, 8)),
    (jnp.linalg.cholesky, positive, "float32", (20_000, 4, 4)),
    (jnp.linalg.cholesky, positive, "float64", (1024, 1024)),
    (solve, positive, "float64", (1024, 1024)),
    (jnp.linalg.qr, noise, "float64", (1024, 256)),
    (eigh, positive, "float64", (256, 256)),
    (svd, noise, "float64", (512, 256)),
    (jnp.fft.fft, noise, "complex64", (4096,)),
    (jnp.fft.fft, noise, "complex64", (8192, 16)),
    (jnp.fft.fft, noise, "complex64", (256, 1024)),
    (jnp.fft.fft, noise, "complex128", (256, 1000)),
    (jnp.fft.fft, noise, "complex128", (1 << 20,)),
    (jnp.fft.fft, noise, "complex64", (128, 1009)),
    (jnp.fft.fft, noise, "complex128", (100_003,)),
    (jnp.fft.rfft, noise, "float32", (256, 2048)),
    (jnp.fft.rfft, noise, "float64", (256, 1125)),
    (jnp.fft.rfft, noise, "float64", (32, 6561)),
    (jnp.fft.rfft, noise, "float32", (32, 6561)),
    (jnp.fft.rfft, noise, "float32", (256, 1009)),
    (jnp.fft.irfft, noise, "complex128", (256, 513)),
    (jnp.fft.fft2, noise, "complex64", (512, 512)),
    (jnp.fft.rfftn, noise, "float64", (64, 64, 64)),
]

NUMERICS: dict[str, Callable[[Generator], Program]] = {"kalman_solve_grad": kalman_solve_grad} | {
    f"{function.__name__}_{dtype}_{'x'.join(map(str, shape))}": partial(
        call, function, make, dtype, shape
    )
    for function, make, dtype, shape in CALLS
}
