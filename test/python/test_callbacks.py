import gc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import checkify, io_callback, serialize_executable
from numpy.testing import assert_array_equal


def test_ordered_callbacks_keep_their_order():
    seen = []

    @jax.jit(donate_argnums=0)
    def count(x):
        def step(i, x):
            io_callback(seen.append, None, x, ordered=True)
            jax.debug.callback(seen.append, -i, ordered=True)
            return x + 1

        return jax.lax.fori_loop(0, 2, step, x)

    start = jnp.array(10)
    assert count(count(start)) == 14
    jax.effects_barrier()
    assert seen == [10, 0, 11, -1, 12, 0, 13, -1]
    assert start.is_deleted()


def test_print(capsys):
    jax.jit(lambda x: jax.debug.print("x is {}", x))(jnp.arange(3))
    jax.effects_barrier()
    assert capsys.readouterr().out == "x is [0 1 2]\n"


def test_a_callback_takes_the_gradient_of_an_integer():
    seen = []
    slope = jax.grad(lambda i: 1.0 * i, allow_int=True)
    jax.jit(lambda i: jax.debug.callback(seen.append, slope(i)))(1)
    assert seen == [False]


def test_each_program_keeps_its_own_callback():
    def scaled(factor):
        return jax.jit(lambda x: jax.pure_callback(lambda v: factor * v, x, x))

    x = jnp.arange(3.0)
    programs = [scaled(factor).lower(x).compile() for factor in range(3)]
    jax.clear_caches()
    gc.collect()
    for factor, program in enumerate(programs):
        assert_array_equal(program(x), factor * x)


def test_a_callback_may_use_top():
    def on_top(v):
        return jnp.cumsum(jax.device_put(v, jax.devices("top")[0]))

    assert_array_equal(jax.jit(lambda x: jax.pure_callback(on_top, x, x))(jnp.ones(2)), [1, 2])


@pytest.mark.parametrize(
    ("callback", "message"),
    [(lambda _: 1 / 0, "ZeroDivisionError"), (lambda _: np.ones(5, np.float32), "output shape")],
)
def test_a_failure_reaches_the_caller(callback, message):
    with pytest.raises(RuntimeError, match=message):
        jax.jit(lambda x: jax.pure_callback(callback, x, x))(jnp.ones(2)).block_until_ready()


def test_checkify():
    pick = jax.jit(checkify.checkify(lambda i: jnp.arange(3)[i], checkify.index_checks))
    assert pick(2)[0].get() is None
    assert "index 7 is out of bounds" in pick(7)[0].get()


def test_a_program_with_callbacks_is_not_serialised():
    compiled = jax.jit(lambda x: jax.pure_callback(np.sin, x, x)).lower(jnp.ones(2)).compile()
    with pytest.raises(RuntimeError, match="callbacks"):
        serialize_executable.serialize(compiled)
