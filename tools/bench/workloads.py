"""Sixteen programs of the kinds that users of a differentiating array compiler bring.

Each takes a `scale`, and does about that many times the arithmetic that it does at 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.random import Generator

jax.config.update("jax_enable_x64", True)

Pair = tuple[Array, Array]


@dataclass(frozen=True)
class Program:
    """A function, its inputs, and the arguments to differentiate (none: just run it)."""

    function: Callable[..., Any]
    args: Sequence[np.ndarray]
    wrt: tuple[int, ...] = ()

    def forward(self) -> jax.stages.Lowered:
        return jax.jit(self.function, keep_unused=True).lower(*self.args)

    def gradient_flags(self) -> list[str]:
        """Has toptool differentiate the text of `forward` by its own rules."""
        return ["--as-written", "--grad=" + ",".join(map(str, self.wrt))] if self.wrt else []

    def whole(self) -> jax.stages.Lowered:
        """The function with JAX's own gradient graph."""
        if not self.wrt:
            return self.forward()
        differentiated = jax.value_and_grad(self.function, self.wrt)
        return jax.jit(differentiated, keep_unused=True).lower(*self.args)


Workload = Callable[[Generator, float], Program]
WORKLOADS: dict[str, Workload] = {}


def workload(make: Workload) -> Workload:
    WORKLOADS[make.__name__] = make
    return make


def scaled(size: int, scale: float) -> int:
    return max(1, round(size * scale))


def normal(rng: Generator, *shape: int, spread: float = 1.0) -> np.ndarray:
    return spread * rng.standard_normal(shape, dtype=np.float32)


def weights(rng: Generator, *shape: int) -> np.ndarray:
    return normal(rng, *shape, spread=float(np.prod(shape[:-1]) ** -0.5))


def cross_entropy(logits: Array, labels: Array) -> Array:
    picked = jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1)
    return -picked.mean()


def layer_norm(x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)


def causal_attention(q: Array, k: Array, v: Array) -> Array:
    scores = jnp.einsum("...qd,...kd->...qk", q, k) * q.shape[-1] ** -0.5
    visible = jnp.tril(jnp.ones(scores.shape[-2:], bool))
    return jnp.einsum("...qk,...kd->...qd", jax.nn.softmax(jnp.where(visible, scores, -1e30)), v)


@workload
def matmul(rng: Generator, scale: float) -> Program:
    return Program(jnp.matmul, [normal(rng, scaled(1024, scale), 1024), normal(rng, 1024, 1024)])


@workload
def mlp_grad(rng: Generator, scale: float) -> Program:
    def loss(
        w1: Array, b1: Array, w2: Array, b2: Array, w3: Array, b3: Array, x: Array, labels: Array
    ) -> Array:
        hidden = jnp.tanh(jnp.tanh(x @ w1 + b1) @ w2 + b2)
        return cross_entropy(hidden @ w3 + b3, labels)

    layers = [(784, 512), (512, 256), (256, 10)]
    params = [p for i, o in layers for p in (weights(rng, i, o), normal(rng, o, spread=0.1))]
    batch = scaled(128, scale)
    data = [normal(rng, batch, 784), rng.integers(10, size=batch, dtype=np.int32)]
    return Program(loss, params + data, tuple(range(6)))


@workload
def convnet_grad(rng: Generator, scale: float) -> Program:
    def block(x: Array, kernel: Array) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        x = lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=layout)
        pool = (1, 2, 2, 1)
        return lax.reduce_window(jax.nn.silu(x), 0.0, lax.add, pool, pool, "VALID") / 4

    def loss(k1: Array, k2: Array, w: Array, x: Array, labels: Array) -> Array:
        return cross_entropy(block(block(x, k1), k2).reshape(x.shape[0], -1) @ w, labels)

    params = [weights(rng, 3, 3, 3, 32), weights(rng, 3, 3, 32, 64), weights(rng, 4096, 10)]
    batch = scaled(32, scale)
    data = [normal(rng, batch, 32, 32, 3), rng.integers(10, size=batch, dtype=np.int32)]
    return Program(loss, params + data, (0, 1, 2))


@workload
def transformer_grad(rng: Generator, scale: float) -> Program:
    def loss(qkv: Array, out: Array, up: Array, down: Array, x: Array) -> Array:
        q, k, v = (layer_norm(x) @ qkv).reshape(-1, 128, 3, 8, 32).transpose(2, 0, 3, 1, 4)
        x = x + causal_attention(q, k, v).transpose(0, 2, 1, 3).reshape(x.shape) @ out
        x = x + jax.nn.gelu(layer_norm(x) @ up) @ down
        return (x**2).mean()

    params = [weights(rng, *s) for s in [(256, 768), (256, 256), (256, 1024), (1024, 256)]]
    return Program(loss, params + [normal(rng, scaled(4, scale), 128, 256)], (0, 1, 2, 3))


@workload
def attention(rng: Generator, scale: float) -> Program:
    length = scaled(1024, scale**0.5)
    return Program(causal_attention, [normal(rng, 8, length, 64) for _ in range(3)])


@workload
def lstm_grad(rng: Generator, scale: float) -> Program:
    def loss(w: Array, b: Array, xs: Array) -> Array:
        def step(state: Pair, x: Array) -> tuple[Pair, Array]:
            h, c = state
            i, f, g, o = jnp.split(jnp.concatenate([x, h], -1) @ w + b, 4, -1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
            h = jax.nn.sigmoid(o) * jnp.tanh(c)
            return (h, c), h

        start = jnp.zeros((8, 64), xs.dtype)
        return (lax.scan(step, (start, start), xs)[1] ** 2).mean()

    xs = normal(rng, scaled(200, scale), 8, 32)
    return Program(loss, [weights(rng, 96, 256), normal(rng, 256), xs], (0, 1))


@workload
def norm_softmax_grad(rng: Generator, scale: float) -> Program:
    def loss(x: Array, gain: Array, labels: Array) -> Array:
        return cross_entropy(layer_norm(x) * gain, labels)

    labels = rng.integers(1024, size=scaled(4096, scale), dtype=np.int32)
    return Program(loss, [normal(rng, len(labels), 1024), normal(rng, 1024), labels], (0, 1))


@workload
def graph_net_grad(rng: Generator, scale: float) -> Program:
    def loss(nodes: Array, edge_weight: Array, senders: Array, receivers: Array) -> Array:
        messages = jnp.tanh(nodes[senders] - nodes[receivers]) * edge_weight[:, None]
        return (jax.ops.segment_sum(messages, receivers, nodes.shape[0]) ** 2).mean()

    count = scaled(10_000, scale)
    edges = [rng.integers(count, size=10 * count, dtype=np.int32) for _ in range(2)]
    return Program(loss, [normal(rng, count, 32), normal(rng, 10 * count), *edges], (0, 1))


@workload
def option_greeks(rng: Generator, scale: float) -> Program:
    def cdf(x: Array) -> Array:
        return (1 + lax.erf(x * 0.5**0.5)) / 2

    def book_value(
        spot: Array, volatility: Array, rate: Array, strike: Array, years: Array
    ) -> Array:
        spread = volatility * jnp.sqrt(years)
        d1 = (jnp.log(spot / strike) + (rate + volatility**2 / 2) * years) / spread
        return (spot * cdf(d1) - strike * jnp.exp(-rate * years) * cdf(d1 - spread)).sum()

    ranges = [(50, 150), (0.1, 0.5), (0.0, 0.05), (50, 150), (0.2, 3)]
    args = [rng.uniform(*r, scaled(500_000, scale)) for r in ranges]
    return Program(book_value, args, (0, 1, 2))


@workload
def particle_forces(rng: Generator, scale: float) -> Program:
    def energy(positions: Array) -> Array:
        squared = ((positions[:, None] - positions[None]) ** 2).sum(-1)
        own = jnp.eye(positions.shape[0], dtype=bool)
        inverse6 = jnp.where(own, 1.0, squared) ** -3
        return jnp.where(own, 0.0, 2 * (inverse6**2 - inverse6)).sum()

    count = scaled(1000, scale**0.5)
    lattice = 1.2 * np.indices((count // 100 + 1, 10, 10)).reshape(3, -1).T[:count]
    return Program(energy, [np.ascontiguousarray(lattice) + rng.normal(0, 0.05, (count, 3))], (0,))


@workload
def ode_fit_grad(rng: Generator, scale: float) -> Program:
    def misfit(rates: Array, start: Array, observed: Array) -> Array:
        def slope(y: Array) -> Array:
            prey, predators = y
            growth = prey * (rates[0] - rates[1] * predators)
            return jnp.stack([growth, predators * (rates[2] * prey - rates[3])])

        def step(y: Array, seen: Array, dt: float = 1e-3) -> Pair:
            k1 = slope(y)
            k2 = slope(y + dt / 2 * k1)
            k3 = slope(y + dt / 2 * k2)
            y = y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + dt * k3))
            return y, ((y - seen) ** 2).sum()

        return lax.scan(step, start, observed)[1].mean()

    observed = rng.uniform(0, 5, (scaled(10_000, scale), 2))
    args = [np.array([1.5, 1.0, 1.0, 3.0]), np.ones(2), observed]
    return Program(misfit, args, (0, 1))


@workload
def wave_adjoint(rng: Generator, scale: float) -> Program:
    def misfit(speed: Array, pulse: Array) -> Array:
        def step(state: Pair, _: None) -> tuple[Pair, None]:
            previous, u = state
            p = jnp.pad(u, 1)
            laplacian = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u
            return (u, 2 * u - previous + speed**2 * laplacian), None

        return (lax.scan(step, (pulse, pulse), length=100)[0][1] ** 2).sum()

    side = scaled(256, scale**0.5)
    speed = rng.uniform(0.3, 0.5, (side, side)).astype(np.float32)
    return Program(misfit, [speed, normal(rng, side, side)], (0,))


@workload
def mixture_grad(rng: Generator, scale: float) -> Program:
    def log_likelihood(log_weights: Array, means: Array, factors: Array, points: Array) -> Array:
        whitened = jnp.einsum("kij,nkj->nki", jnp.tril(factors), points[:, None] - means)
        log_det = jnp.log(jnp.abs(jnp.diagonal(factors, axis1=1, axis2=2))).sum(-1)
        return jax.nn.logsumexp(log_weights + log_det - (whitened**2).sum(-1) / 2, axis=1).sum()

    factors = np.eye(10) + 0.1 * rng.standard_normal((25, 10, 10))
    args = [rng.standard_normal(25), rng.standard_normal((25, 10)), factors]
    points = rng.standard_normal((scaled(10_000, scale), 10))
    return Program(log_likelihood, [*args, points], (0, 1, 2))


@workload
def kalman_grad(rng: Generator, scale: float) -> Program:
    def log_likelihood(transition: Array, noise: Array, sensor: Array, readings: Array) -> Array:
        def step(state: Pair, reading: Array) -> tuple[Pair, Array]:
            mean = transition @ state[0]
            covariance = transition @ state[1] @ transition.T + jnp.diag(noise**2)
            variance = sensor @ covariance @ sensor + 0.1
            gain = covariance @ sensor / variance
            error = reading - sensor @ mean
            state = mean + gain * error, covariance - jnp.outer(gain, gain) * variance
            return state, -(error**2 / variance + jnp.log(variance)) / 2

        return lax.scan(step, (jnp.zeros(6), jnp.eye(6)), readings)[1].sum()

    transition = 0.8 * np.eye(6) + 0.05 * rng.standard_normal((6, 6))
    readings = rng.standard_normal(scaled(2000, scale))
    args = [transition, rng.uniform(0.1, 0.3, 6), rng.standard_normal(6), readings]
    return Program(log_likelihood, args, (0, 1, 2))


@workload
def tensor_train_grad(rng: Generator, scale: float) -> Program:
    def log_norm(cores: Array) -> Array:
        def absorb(environment: Array, core: Array) -> Pair:
            environment = jnp.einsum("ab,asc,bsd->cd", environment, core, core.conj())
            norm = jnp.trace(environment).real
            return environment / norm, jnp.log(norm)

        return lax.scan(absorb, jnp.eye(32, dtype=cores.dtype), cores)[1].sum()

    real, imaginary = rng.standard_normal((2, scaled(64, scale), 32, 2, 32))
    return Program(log_norm, [real + 1j * imaginary], (0,))


@workload
def arm_reach_grad(rng: Generator, scale: float) -> Program:
    def distance(angles: Array, links: Array, targets: Array) -> Array:
        def tip(joints: Array) -> Array:
            pose = jnp.eye(4)
            for angle, (length, twist, offset) in zip(joints, links, strict=True):
                c, s, ct, st = jnp.cos(angle), jnp.sin(angle), jnp.cos(twist), jnp.sin(twist)
                rows = [[c, -s * ct, s * st, length * c], [s, c * ct, -c * st, length * s]]
                pose = pose @ jnp.array(rows + [[0, st, ct, offset], [0, 0, 0, 1]])
            return pose[:3, 3]

        return ((jax.vmap(tip)(angles) - targets) ** 2).sum()

    arms = scaled(256, scale)
    args = [rng.uniform(-2, 2, (arms, 7)), rng.uniform(0, 1, (7, 3)), rng.uniform(0, 1, (arms, 3))]
    return Program(distance, args, (0,))
