"""Prints shard_map.mlir: JAX's export of a function on a mesh, with its value and gradients."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, PartitionSpec

jax.config.update("jax_num_cpu_devices", 4)


def local(w: jax.Array, x: jax.Array) -> tuple[jax.Array, jax.Array]:
    y = jnp.square(x @ w) + jax.lax.axis_index("b")
    y = jax.lax.all_gather(jax.lax.ppermute(y, "a", [(0, 1), (1, 0)]), "b", axis=1, tiled=True)
    y = jax.lax.psum_scatter(y * jnp.arange(8), "b", scatter_dimension=1, tiled=True)
    y = jax.lax.all_to_all(y, "a", 1, 0, tiled=True)
    return jax.lax.pmean(jnp.sum(y), ("a", "b")), y


def loss(w: jax.Array, x: jax.Array) -> jax.Array:
    mean, tiles = jax.shard_map(
        local,
        mesh=Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b")),
        in_specs=(PartitionSpec(), PartitionSpec(("b", "a"))),
        out_specs=(PartitionSpec(), PartitionSpec("a", "b")),
    )(w, x)
    return mean + jnp.sum(tiles * jnp.arange(16).reshape(4, 4)) + jnp.sum(w * w)


weights = jnp.array([[1.0, -2, 0, 3], [2, 1, -1, 0]])
batch = jnp.array([[1.0, 2], [0, -1], [3, 1], [-2, 2]])
value, slopes = jax.jit(jax.value_and_grad(loss, (0, 1)))(weights, batch)
print("// From shard_map.py, with JAX 0.10.2.")
for answer in (value, *slopes):
    print("// answer:", np.asarray(answer).astype(int).tolist())
print(jax.jit(loss).lower(weights, batch).as_text(), end="")
