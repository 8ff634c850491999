import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_array_equal

MATRIX = np.arange(24, dtype=np.float32).reshape(4, 6)
RECORDS = np.array([(1, 2.5), (3, 4.5)], dtype=[("a", "u1"), ("b", "f4")])


def floats_at(offset, count=16):
    """Zeros that start so many bytes past a multiple of 64."""
    memory = np.zeros(4 * count + 128, np.uint8)
    start = -memory.ctypes.data % 64 + offset
    return memory[start : start + 4 * count].view(np.float32)


@pytest.mark.parametrize(
    "array",
    [
        MATRIX.T,
        MATRIX[::-1, ::2],
        MATRIX[:0],
        np.broadcast_to(MATRIX[0], (3, 6)),
        RECORDS["b"],
        floats_at(1),
        MATRIX > 5,
        *(MATRIX.astype(dtype) for dtype in (np.uint8, np.complex64, jnp.bfloat16)),
    ],
)
def test_arrays_arrive_whole(array):
    x = jax.device_put(array)
    for y in (x, x[::-1][::-1], jax.device_put(x, jax.devices("cpu")[0])):
        assert_array_equal(np.asarray(y), array, strict=True)


def test_numpy_shares_memory():
    host = floats_at(0)
    assert jax.device_put(host, may_alias=True).unsafe_buffer_pointer() == host.ctypes.data
    y = jnp.arange(100.0) + 1
    assert np.asarray(y).ctypes.data == y.unsafe_buffer_pointer()


def test_memory_that_xla_would_copy_may_be_overwritten():
    host = floats_at(16)
    x = jax.device_put(host)
    host[:] = 1
    assert_array_equal(x, 0)


def test_shared_memory_may_be_reused_after_a_call():
    halve = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] >= 1, lambda x: x / 2, x) + x)
    host, results = floats_at(0), []
    for i in range(200):
        host[:] = 2.0 ** (i % 20)
        results.append(halve(host))
    assert [y[-1] for y in results] == [2.0 ** (i % 20) + 0.5 for i in range(200)]


def test_dlpack_under_jit():
    assert_array_equal(jax.jit(lambda y: y + jnp.from_dlpack(MATRIX))(1), MATRIX + 1)


def test_dlpack_shares_memory():
    x = jnp.arange(100.0)
    assert np.from_dlpack(x).ctypes.data == x.unsafe_buffer_pointer()
    host = floats_at(0)
    for device in (None, jax.devices()[0]):
        y = jnp.from_dlpack(host, device=device, copy=False)
        assert y.device.platform == "top"
        assert y.unsafe_buffer_pointer() == host.ctypes.data
    assert_array_equal(jnp.from_dlpack(MATRIX.T), MATRIX.T)


update = jax.jit(lambda x: x.at[0].add(1), donate_argnums=0)


def test_a_donated_array_is_updated_in_place():
    x = jnp.arange(1000.0).block_until_ready()
    address = x.unsafe_buffer_pointer()
    for _ in range(3):
        old, x = x, update(x).block_until_ready()
        assert old.is_deleted()
        assert x.unsafe_buffer_pointer() == address
    assert x[0] == 3
    assert update.lower(x).compile().memory_analysis().alias_size_in_bytes == 4000


def test_donation_spares_memory_that_others_see():
    x = jnp.arange(16.0)
    view, host = np.asarray(x), floats_at(0)
    assert update(x)[0] == update(jax.device_put(host, may_alias=True))[0] == 1
    assert view[0] == host[0] == 0
