"""Programs built on the libraries that JAX's users run. Gradients are JAX's own, inside them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import blackjax
import diffrax
import equinox as eqx
import flax.linen as nn
import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import optimistix as optx
import scipy.sparse
from jax import Array, lax
from jax.experimental import sparse
from jax.scipy import special
from mujoco import mjx
from numpy.random import Generator
from numpyro.infer import NUTS
from specialists import RESNET_BLOCKS
from workloads import Pair, Program, normal

Tree = Any
Case = tuple[Callable[..., Tree], Sequence[Tree]]  # A function and its arguments.
Maker = Callable[[Generator], Program]
LIBRARIES: dict[str, Maker] = {}


def library(make: Maker) -> Maker:
    LIBRARIES[make.__name__] = make
    return make


def seed(rng: Generator) -> np.ndarray:
    return rng.integers(2**32, size=2, dtype=np.uint32)


def flat(function: Callable[..., Tree], *trees: Tree, x64: bool = True) -> Program:
    """A program on the leaves of `trees`. Without `x64`, it is traced as JAX does by default."""
    leaves, structure = jax.tree.flatten(trees)

    def run(*arrays: Array) -> Tree:
        with jax.enable_x64(x64):
            return jax.tree.leaves(function(*jax.tree.unflatten(structure, arrays)))

    return Program(run, [np.asarray(leaf) for leaf in leaves])


def randomised(rng: Generator, shapes: Tree) -> Tree:
    """Values for a tree of Flax variables, which spares running `init`."""

    def fill(path: Tree, leaf: Array) -> np.ndarray:
        if path[-1].key in ("scale", "var"):
            return rng.uniform(0.8, 1.2, leaf.shape).astype(np.float32)
        fan_in = np.prod(leaf.shape[:-1]) if path[-1].key == "kernel" else 100
        return normal(rng, *leaf.shape, spread=float(fan_in**-0.5))

    return jax.tree.map_with_path(fill, shapes)


def warm(rng: Generator, optimiser: optax.GradientTransformation, params: Tree) -> Tree:
    """A state from mid training. Adam's first step is sign(g), on which no two compilers agree."""

    def fill(leaf: Array) -> np.ndarray:
        values = rng.uniform(1e-4, 2e-4, leaf.shape) if leaf.ndim else 100
        return np.asarray(values, leaf.dtype)

    return jax.tree.map(fill, jax.eval_shape(optimiser.init, params))


# MuJoCo MJX


def humanoid(rng: Generator, batch: tuple[int, ...] = (), x64: bool = True) -> Case:
    """MJX's own humanoid, squatting on the floor so that its feet are in contact."""

    host = mujoco.MjModel.from_xml_path(
        str(Path(mjx.__file__).parent / "test_data/humanoid/humanoid.xml")
    )
    with jax.enable_x64(x64):
        model, data = mjx.put_model(host), mjx.make_data(host)

    def step(qpos: Array, qvel: Array, ctrl: Array) -> Pair:
        after = mjx.step(model, data.replace(qpos=qpos, qvel=qvel, ctrl=ctrl))
        return after.qpos, after.qvel

    dtype = np.float64 if x64 else np.float32
    qpos = (host.key_qpos[0] + 0.005 * rng.standard_normal((*batch, host.nq))).astype(dtype)
    qpos[..., 2] -= 0.02  # Presses the feet into the floor.
    return step, [
        qpos,
        *(normal(rng, *batch, n, spread=0.2).astype(dtype) for n in (host.nv, host.nu)),
    ]


@library
def mjx_rollout(rng: Generator) -> Program:
    step, args = humanoid(rng)

    def rollout(qpos: Array, qvel: Array, controls: Array) -> Tree:
        return lax.scan(lambda state, ctrl: (step(*state, ctrl), None), (qpos, qvel), controls)[0]

    return flat(rollout, *args[:2], 0.2 * rng.standard_normal((20, len(args[2]))))


@library
def mjx_batch(rng: Generator) -> Program:
    step, args = humanoid(rng, (64,), x64=False)
    return flat(jax.vmap(step), *args, x64=False)


# Probabilistic programming


def radon(rng: Generator, counties: int = 85, houses: int = 919) -> Case:
    def model(county: Array, floor: Array, y: Array) -> None:
        mean = numpyro.sample("mean", dist.Normal(0, 5).expand([2]).to_event(1))
        spread = numpyro.sample("spread", dist.HalfNormal(1).expand([2]).to_event(1))
        with numpyro.plate("counties", counties):
            z = numpyro.sample("z", dist.Normal(0, 1).expand([2]).to_event(1))
        effect = (mean + spread * z)[county]
        noise = numpyro.sample("noise", dist.Exponential(1))
        with numpyro.plate("houses", houses):
            numpyro.sample("y", dist.Normal(effect[:, 0] + effect[:, 1] * floor, noise), obs=y)

    county, floor = (
        rng.integers(counties, size=houses, dtype=np.int32),
        rng.integers(2, size=houses) * 1.0,
    )
    y = (
        1.5
        + 0.3 * rng.standard_normal(counties)[county]
        - 0.6 * floor
        + 0.7 * rng.standard_normal(houses)
    )
    return model, (county, floor, y)


@library
def numpyro_nuts(rng: Generator) -> Program:
    model, data = radon(rng)
    kernel = NUTS(model, step_size=0.02, adapt_step_size=False)
    state = kernel.init(jax.random.PRNGKey(0), 0, model_args=data)

    def chain(key: Array, *data: Array) -> Tree:
        def draw(state: Tree, _: None) -> Tree:
            state = kernel.sample(state, data, {})
            return state, (state.z, state.num_steps)

        return lax.scan(draw, state._replace(rng_key=key), length=5)[1]

    return flat(chain, seed(rng), *data)


@library
def blackjax_hmc(rng: Generator) -> Program:
    """Four chains on a logistic regression of German credit's size."""

    def chains(key: Array, starts: Array, x: Array, y: Array) -> Tree:
        def density(w: Array) -> Array:
            logits = x @ w
            return (y * logits - jnp.logaddexp(0, logits)).sum() + jax.scipy.stats.norm.logpdf(
                w
            ).sum()

        hmc = blackjax.hmc(density, 0.01, jnp.ones(25), 16)

        def chain(key: Array, start: Array) -> Tree:
            def draw(state: Tree, key: Array) -> Tree:
                state, info = hmc.step(key, state)
                return state, (state.position, info.is_accepted)

            return lax.scan(draw, hmc.init(start), jax.random.split(key, 20))[1]

        return jax.vmap(chain)(jax.random.split(key, 4), starts)

    data = normal(rng, 1000, 25), rng.integers(2, size=1000).astype(np.float32)
    return flat(chains, seed(rng), normal(rng, 4, 25, spread=0.1), *data, x64=False)


# Differential equations and optimisation


def neural_ode(rng: Generator) -> Case:
    weights, rest = eqx.partition(
        eqx.nn.MLP(4, 4, 64, 2, jax.nn.softplus, key=jax.random.PRNGKey(0)), eqx.is_array
    )

    def loss(weights: Tree, starts: Array, targets: Array) -> Array:
        field = eqx.combine(weights, rest)

        def solve(start: Array) -> Array:
            return diffrax.diffeqsolve(
                diffrax.ODETerm(lambda t, y, _: 4 * field(y)),
                diffrax.Tsit5(),
                0.0,
                5.0,
                0.1,
                start,
                saveat=diffrax.SaveAt(ts=jnp.linspace(0, 5, 20)),
                stepsize_controller=diffrax.PIDController(rtol=1e-7, atol=1e-9),
            ).ys

        return ((jax.vmap(solve)(starts) - targets) ** 2).mean()

    return loss, (weights, rng.standard_normal((32, 4)), rng.standard_normal((32, 20, 4)))


@library
def diffrax_tsit5_grad(rng: Generator) -> Program:
    loss, args = neural_ode(rng)
    return flat(jax.value_and_grad(loss), *args)


def robertson() -> tuple[Callable[[Array], Array], np.ndarray]:
    def field(t: Array, y: Array, k: Array) -> Array:
        a, b, c = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
        return jnp.stack([c - a, a - b - c, b])

    def solve(log_rates: Array) -> Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            diffrax.Kvaerno5(),
            0.0,
            100.0,
            2e-4,
            jnp.array([1.0, 0, 0]),
            jnp.exp(log_rates),
            saveat=diffrax.SaveAt(ts=jnp.logspace(-4, 2, 7)),
            stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
        ).ys

    return solve, np.log([0.04, 3e7, 1e4])


@library
def diffrax_kvaerno5(rng: Generator) -> Program:
    solve, rates = robertson()
    return flat(jax.vmap(solve), rates + 0.1 * rng.standard_normal((16, 3)))


def peaks(rng: Generator) -> Case:
    """Levenberg-Marquardt on a spectrum of eight Gaussian peaks."""

    x = np.linspace(0, 10, 2000)

    def spectrum(p: Array) -> Array:
        return (p[0] * jnp.exp(-(((x[:, None] - p[1]) / p[2]) ** 2))).sum(1)

    truth = np.stack([rng.uniform(1, 2, 8), np.linspace(1, 9, 8), rng.uniform(0.3, 0.5, 8)])

    def fit(start: Array, y: Array) -> Array:
        solver = optx.LevenbergMarquardt(1e-6, 1e-6)
        return optx.least_squares(lambda p, y: spectrum(p) - y, solver, start, y).value

    return fit, (
        truth + 0.1 * rng.standard_normal((3, 8)),
        spectrum(truth) + 0.01 * rng.standard_normal(2000),
    )


@library
def optimistix_lm(rng: Generator) -> Program:
    """With the default linear solver, QR, which calls LAPACK's ormqr."""
    fit, args = peaks(rng)
    return flat(fit, *args)


# Flax


def resnet18(rng: Generator, images: np.ndarray, classes: int) -> tuple[nn.Module, Tree]:
    class ResNet18(nn.Module):  # type: ignore[misc]
        @nn.compact  # type: ignore[untyped-decorator]
        def __call__(self, x: Array, train: bool) -> Array:
            def norm(x: Array) -> Array:
                return nn.BatchNorm(use_running_average=not train, momentum=0.9)(x)

            def conv(x: Array, width: int, size: int, stride: int = 1) -> Array:
                return nn.Conv(width, (size, size), stride, use_bias=False)(x)

            x = nn.max_pool(nn.relu(norm(conv(x, 64, 7, 2))), (3, 3), (2, 2), "SAME")
            for width, stride in RESNET_BLOCKS:
                y = norm(conv(nn.relu(norm(conv(x, width, 3, stride))), width, 3))
                x = nn.relu(y + (norm(conv(x, width, 1, stride)) if stride > 1 else x))
            return nn.Dense(classes)(x.mean((1, 2)))

    model = ResNet18()
    return model, randomised(
        rng, jax.eval_shape(lambda: model.init(jax.random.PRNGKey(0), images, False))
    )


@library
def resnet18_infer(rng: Generator) -> Program:
    images = normal(rng, 1, 224, 224, 3)
    model, variables = resnet18(rng, images, 1000)
    return flat(lambda variables, x: model.apply(variables, x, False), variables, images, x64=False)


def gpt(
    dtype: type = jnp.float32,
    width: int = 128,
    layers: int = 4,
    vocabulary: int = 2048,
    decode: bool = False,
) -> nn.Module:
    class GPT(nn.Module):  # type: ignore[misc]
        @nn.compact  # type: ignore[untyped-decorator]
        def __call__(self, tokens: Array, positions: Array, train: bool) -> Array:
            def drop(x: Array) -> Array:
                return nn.Dropout(0.1, deterministic=not train)(x)

            embed = nn.Embed(vocabulary, width, dtype=dtype)
            x = drop(embed(tokens) + nn.Embed(256, width, dtype=dtype)(positions))
            mask = None if decode else nn.make_causal_mask(tokens)
            for _ in range(layers):
                attend = nn.MultiHeadDotProductAttention(
                    4, dtype=dtype, dropout_rate=0.1, deterministic=not train, decode=decode
                )
                x += drop(attend(nn.LayerNorm(dtype=dtype)(x), mask=mask))
                hidden = nn.gelu(nn.Dense(4 * width, dtype=dtype)(nn.LayerNorm(dtype=dtype)(x)))
                x += drop(nn.Dense(width, dtype=dtype)(hidden))
            return embed.attend(nn.LayerNorm(dtype=dtype)(x)).astype(jnp.float32)

    return GPT()


def gpt_loss(rng: Generator, dtype: type) -> Case:
    model, tokens = gpt(dtype), rng.integers(2048, size=(4, 129), dtype=np.int32)
    shapes = jax.eval_shape(
        lambda: model.init(jax.random.PRNGKey(0), tokens[:, 1:], jnp.arange(128), False)
    )

    def loss(params: Tree, tokens: Array, key: Array) -> Array:
        logits = model.apply(params, tokens[:, :-1], jnp.arange(128), True, rngs={"dropout": key})
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

    return loss, (randomised(rng, shapes), tokens, seed(rng))


def gpt_step(rng: Generator, dtype: type) -> Case:
    loss, (params, *data) = gpt_loss(rng, dtype)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(3e-4))

    def step(params: Tree, state: Tree, *data: Array) -> Tree:
        value, grads = jax.value_and_grad(loss)(params, *data)
        updates, state = optimiser.update(grads, state, params)
        return value, optax.apply_updates(params, updates), state

    return step, (params, warm(rng, optimiser, params), *data)


@library
def gpt_train(rng: Generator) -> Program:
    step, args = gpt_step(rng, jnp.float32)
    return flat(step, *args, x64=False)


@library
def gpt_train_bf16(rng: Generator) -> Program:
    """Mixed precision. The results are f16, so that the comparison allows for bf16's rounding."""
    step, args = gpt_step(rng, jnp.bfloat16)
    return flat(
        lambda *a: jax.tree.map(lambda x: x.astype(jnp.float16), step(*a)), *args, x64=False
    )


@library
def gpt_decode(rng: Generator) -> Program:
    """Samples 32 tokens from the top 40, with Flax's KV cache."""
    model = gpt(width=256, vocabulary=8192, decode=True)
    with jax.enable_x64(False):
        full = jnp.zeros((1, 256), int), jnp.arange(256)
        shapes = jax.eval_shape(lambda: model.init(jax.random.PRNGKey(0), *full, False))

    def generate(params: Tree, token: Array, key: Array) -> Tree:
        def step(carry: Tree, x: Pair) -> Tree:
            (cache, token), (position, key) = carry, x
            variables = {"params": params, "cache": cache}
            logits, changed = model.apply(
                variables, token[:, None], position[None], False, mutable="cache"
            )
            best, where = lax.top_k(logits[:, 0], 40)
            token = jnp.take_along_axis(where, jax.random.categorical(key, best)[:, None], 1)[:, 0]
            return (changed["cache"], token), (token, best)

        cache = jax.tree.map(jnp.zeros_like, shapes["cache"])
        return lax.scan(step, (cache, token), (jnp.arange(32), jax.random.split(key, 32)))[1]

    return flat(
        generate, randomised(rng, shapes["params"]), np.ones(1, np.int32), seed(rng), x64=False
    )


# Sparse matrices and special functions


@library
def sparse_cg(rng: Generator) -> Program:
    """100 iterations on a BCOO Laplacian of 128 by 128 points."""

    line = scipy.sparse.diags([-1.0, 2.01, -1.0], [-1, 0, 1], (128, 128))
    matrix = scipy.sparse.kronsum(line, line).tocsr().tocoo()

    def solve(values: Array, indices: Array, b: Array) -> Array:
        a = sparse.BCOO(
            (values, indices), shape=matrix.shape, indices_sorted=True, unique_indices=True
        )
        return jax.scipy.sparse.linalg.cg(lambda x: a @ x, b, tol=1e-12, maxiter=100)[0]

    return flat(
        solve,
        matrix.data,
        np.stack([matrix.row, matrix.col], 1).astype(np.int32),
        rng.standard_normal(128**2),
    )


@library
def scipy_special(rng: Generator) -> Program:
    def tails(key: Array, a: Array, b: Array, u: Array) -> Tree:
        draws = jax.random.gamma(key, a)
        return (
            draws,
            special.gammainc(a, draws),
            special.betainc(a, b, u),
            special.ndtri(u),
            special.log_ndtr(a - b),
        )

    return flat(tails, seed(rng), *rng.uniform(0.5, 10, (2, 10000)), rng.uniform(0.01, 0.99, 10000))
