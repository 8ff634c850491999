"""Each runs in a process of its own, since JAX fixes the number of devices when it starts."""

import textwrap

import pytest

PRELUDE = """
import jax, jax.numpy as jnp, numpy as np
from jax.experimental import io_callback, serialize_executable
from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
assert [device.platform for device in jax.devices()] == ["top"] * 4
mesh = Mesh(np.reshape(jax.devices(), (2, 2)), ("a", "b"))
put = lambda x, *spec: jax.device_put(x, NamedSharding(mesh, P(*spec)))
close = lambda x, y: np.testing.assert_allclose(x, y, rtol=1e-4, atol=1e-5)
x, w = np.random.default_rng(0).normal(size=(2, 8, 8)).astype(np.float32)
"""


@pytest.fixture
def on_four(script):
    def run(source, **settings):
        done = script(PRELUDE + textwrap.dedent(source), **(settings or {"JAX_NUM_CPU_DEVICES": 4}))
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_jit_follows_shardings(on_four):
    on_four("""
        def loss(w, x):
            y = jax.lax.with_sharding_constraint(jnp.tanh(x @ w), NamedSharding(mesh, P("b", "a")))
            return jnp.var(y) + jnp.sort(y, 0)[2].sum()
        slope = jax.jit(jax.grad(loss), out_shardings=NamedSharding(mesh, P(None, "b")))
        split = slope(put(w, None, "b"), put(x, "a"))
        assert {shard.data.shape for shard in split.addressable_shards} == {(8, 4)}
        close(split, slope(w, x))
        close(jnp.cumsum(put(x, ("b", "a")) @ w, 0), np.cumsum(x @ w, 0))
        assert (put(x, "a", "b") * 2).sharding.spec == P("a", "b")

        compiled = slope.lower(w, put(x, "a")).compile()
        assert compiled.out_info.sharding.spec == P(None, "b")
        stored = serialize_executable.serialize(compiled)
        close(serialize_executable.deserialize_and_load(*stored)(w, put(x, "a")), split)
        """)


def test_shard_map_and_pmap(on_four):
    on_four(
        """
        product = jax.shard_map(lambda x, w: jax.lax.psum(x @ w, "b"), mesh=mesh,
                                in_specs=(P("a", "b"), P("b")), out_specs=P("a"))
        close(product(x, w), x @ w)
        close(jax.jit(jax.grad(lambda w: product(x, w).sum()))(w), x.T @ np.ones((8, 8)))
        ring = [(i, (i + 1) % 4) for i in range(4)]
        close(jax.pmap(lambda x: jax.lax.ppermute(x, "i", ring), "i")(x[:4]), np.roll(x[:4], 1, 0))
        """,
        XLA_FLAGS="--xla_force_host_platform_device_count=4",
    )


def test_callbacks_see_the_whole_array_once_or_each_shard(on_four):
    printed = on_four("""
        jax.jit(lambda x: jax.debug.callback(lambda v: print(v.shape), x))(put(x, "a"))
        seen = []
        def each(part):
            io_callback(lambda v: seen.append(v.shape), None, part, ordered=True)
            return jax.pure_callback(lambda v: v + 1, jax.ShapeDtypeStruct((4, 4), "f4"), part)
        both = P("a", "b")
        with jax.set_mesh(mesh):
            close(jax.jit(jax.shard_map(each, in_specs=both, out_specs=both))(x), x + 1)
        assert seen == [(4, 4)] * 4
        """)
    assert printed == "(8, 8)\n"


def test_a_failure_on_one_device_ends_the_call_on_all(on_four):
    on_four("""
        import pytest
        def refuse(i):
            assert i != 2, "not on the third"
            return i
        f = jax.pmap(lambda i: jax.lax.psum(jax.pure_callback(refuse, i, i), "i"), "i")
        with pytest.raises(RuntimeError, match="not on the third"):
            np.asarray(f(np.arange(4)))
        close(f(np.ones(4, np.int32)), 4)
        """)
