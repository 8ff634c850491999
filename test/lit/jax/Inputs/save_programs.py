"""Writes the other files in this folder. Needs JAX 0.12.2 and flatbuffers."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export, lax
from jaxlib.mlir.dialects import stablehlo

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 4)
# Locations keep the file's name and the line, without the folder and the callers.
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")
jax.config.update("jax_traceback_in_locations_limit", 1)

HERE = Path(__file__).parent
TABLE = np.arange(300.0)

# Those at which the encoding changed, or that of an op in every_encoding.mlir.
VERSIONS = (
    "0.9.0 0.10.0 0.12.0 0.14.0 0.15.0 0.19.0 1.0.0 1.1.0 1.4.0 1.6.0 1.9.0 1.10.0 1.25.1 1.27.4"
)


def straight_through(x: Array) -> Any:
    return jnp.sum((x + lax.stop_gradient(jnp.round(x) - x)) ** 2)


def bisection(a: Array) -> Any:
    """The square root."""

    def solve(f: Callable[[Array], Array], _: Array) -> Any:
        def halve(ends: tuple[Array, Array]) -> Any:
            middle = (ends[0] + ends[1]) / 2
            return lax.cond(f(middle) > 0, lambda: (ends[0], middle), lambda: (middle, ends[1]))

        return lax.while_loop(lambda ends: ends[1] - ends[0] > 1e-14, halve, (0.0, 16.0))[1]

    return lax.custom_root(lambda u: u * u - a, 1.0, solve, lambda g, y: y / g(1.0))


def clipped(x: Array) -> Any:
    """Its backward rule is not linear."""
    identity = jax.custom_vjp(lambda y: y)
    identity.defvjp(lambda y: (y, None), lambda _, dy: (jnp.clip(dy, -1, 1),))
    return 5 * identity(x)


def offset(x: Array) -> Any:
    """Its backward rule adds a term of its own."""
    identity = jax.custom_vjp(lambda y: y)
    identity.defvjp(lambda y: (y, y), lambda y, dy: (dy + y,))
    return identity(x)


def with_metric(x: Array) -> Any:
    """The second result has no slope at 0."""
    return jnp.sum(x * x + x), jnp.linalg.norm(x)


def power(x: Array, y: Array) -> Any:
    return x**y


def rollout(rate: Array, start: Array) -> Any:
    return lax.scan(lambda x, _: (rate * jnp.sin(x), None), start, length=20)[0]


def pooled(x: Array) -> Any:
    return jnp.sum(lax.reduce_window(x * x, -jnp.inf, lax.max, (2,), (1,), "VALID") ** 2)


def model(params: dict[str, Array], x: Array, *, count: Array) -> Any:
    """`params['unused']` is dropped from the module, and the batch is symbolic."""
    scores = jax.nn.relu(x @ params["w"] - params["b"])
    return {"loss": jnp.sum(scores) * count, "rows": jnp.int32(x.shape[0])}


def by_platform(x: Array) -> Any:
    return lax.platform_dependent(x, cpu=lambda y: 2 * y, default=lambda y: jnp.linalg.cholesky(y))


def captures(x: Array) -> Any:
    return jnp.sum(x * TABLE) * x


def noise(scale: Array, key: Array) -> Any:
    return scale * jax.random.normal(key)


def guarded(x: Array) -> Any:
    def fail(y: Array) -> Any:
        return jax.pure_callback(np.sqrt, y, y)

    return lax.cond(x < 0, fail, jnp.sqrt, x)


def mesh_sum(x: Array) -> Any:
    mesh = jax.make_mesh((2, 2), ("a", "b"), (jax.sharding.AxisType.Auto,) * 2)
    spec = jax.sharding.PartitionSpec
    columns = jax.shard_map(
        lambda y: lax.psum(y * y, "a"),
        mesh=mesh,
        in_specs=spec("a", "b"),
        out_specs=spec(None, "b"),
    )
    return jnp.sum(columns(x) * jnp.array([1.0, 10]))


def chosen(x: Array) -> Any:
    root_or_line = jnp.where(x[0] > 0, jnp.sqrt(x[0]), 3 * x[0])
    return root_or_line + jnp.where(x[1] == 0, 1, jnp.sin(x[1]) / x[1])


def hidden_markov(moves: Array) -> Any:
    """A state stays or goes to the next, so the last cannot be reached in the first step."""
    allowed = jnp.log(jnp.eye(3) + jnp.eye(3, k=1))

    def step(belief: Array, _: None) -> Any:
        return jax.nn.logsumexp(belief[:, None] + allowed + moves, 0), None

    return jax.nn.logsumexp(lax.scan(step, jnp.log(jnp.eye(3)[0]), length=2)[0])


def save(function: Callable[..., Any], *args: Any, order: int = 1, **kwargs: Any) -> None:
    exported = export.export(
        jax.jit(function), platforms=["cuda", "cpu"] if function is by_platform else ["cpu"]
    )
    (HERE / f"{function.__name__}.jax").write_bytes(exported(*args, **kwargs).serialize(order))


def save_text(function: Callable[..., Any], *args: Any) -> None:
    (HERE / f"{function.__name__}.mlir").write_text(jax.jit(function).lower(*args).as_text())


def main() -> None:
    scalar, vector = np.float64(4), np.ones(3)
    save(straight_through, vector)
    save(bisection, scalar, order=2)
    save(clipped, scalar)
    save(offset, scalar)
    save(with_metric, vector)
    save(power, scalar, scalar, order=2)
    save(chosen, np.ones(2))
    save(hidden_markov, np.ones((3, 3)))
    save(rollout, scalar, scalar)
    save(pooled, vector, order=2)
    save(by_platform, np.ones((1, 1)), order=0)
    save(captures, scalar, order=2)
    save(noise, scalar, jax.random.key(0))
    save(mesh_sum, np.ones((2, 2)))
    params = {"w": np.ones((2, 2), np.float32), "b": np.ones(2, np.float32), "unused": vector}
    rows = jax.ShapeDtypeStruct(export.symbolic_shape("batch, 2"), np.float32)
    save(model, params, rows, count=np.int32(1))
    for function, argument in (straight_through, vector), (captures, scalar), (guarded, scalar):
        save_text(function, argument)
    save_text(mesh_sum, np.ones((2, 2)))

    # As people save them: NumPy's default dtypes, in any order, beside what no argument takes.
    weights = {"w": [[1.0, 2], [3, 4]], "b": [1.0, 10], "unused": [0.0, 0, 0]}
    np.savez(HERE / "checkpoint.npz", note="trained", step=7, count=2, **weights)
    key = jax.random.key(7)
    np.savez(HERE / "noise.npz", scale=2.0, key=jax.random.key_data(key))
    print("noise:", jax.value_and_grad(noise)(2.0, key))

    text = (HERE / "every_encoding.mlir").read_text()
    for version in VERSIONS.split():
        artifact = stablehlo.serialize_portable_artifact_str(text, version)
        (HERE / "versions" / f"{version}.mlirbc").write_bytes(artifact)
    narrow = stablehlo.serialize_portable_artifact_str((HERE / "narrow.mlir").read_text(), "1.27.4")
    (HERE / "narrow.mlirbc").write_bytes(narrow)


if __name__ == "__main__":
    main()
