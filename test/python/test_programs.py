import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
import top_jax
from jax.experimental import serialize_executable
from numpy.testing import assert_allclose

MATRIX = np.random.default_rng(0).normal(size=(6, 6)).astype(np.float32)


def recurrent(w):
    last, _ = jax.lax.scan(lambda h, x: (jnp.tanh(w @ h + x), None), w[0], w)
    return jax.nn.logsumexp(last)


@pytest.mark.parametrize(
    "function",
    [
        jax.value_and_grad(recurrent),
        lambda m: jnp.linalg.solve(m, jnp.linalg.eigvalsh(m @ m.T)),
        lambda m: jnp.abs(jnp.fft.rfft(jnp.sort(m).cumsum(0))),
        lambda m: jax.random.gamma(jax.random.key(1), 1 + m * m),
        lambda m: m + np.arange(3600.0).reshape(100, 6, 6),
    ],
)
def test_results_are_xlas(function):
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(function)(MATRIX)
    for actual in (jax.jit(function)(MATRIX), function(jnp.asarray(MATRIX))):
        for got, want in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
            assert (got.device.platform, want.device.platform) == ("top", "cpu")
            assert_allclose(got, want, rtol=1e-4, atol=1e-5)


def test_special_functions_are_tops_own_unless_exported():
    x = np.float32([0.3, 1.5, 40])
    special = jax.jit(lambda x: jax.lax.lgamma(x) + jax.lax.zeta(np.float32(2), x))
    assert "top.lgamma" in special.lower(x).as_text()
    for function in (special, jax.export.export(special)(x).call):
        assert_allclose(function(x), scipy.special.gammaln(x) + scipy.special.zeta(2, x), rtol=1e-5)


@pytest.mark.parametrize("names", [("top", "default", "cpu"), ("default", "cpu"), ("cpu", "tpu")])
def test_platform_dependent_takes_the_cpus_branch_last(names):
    branches = {name: lambda x, rank=rank: x + rank for rank, name in enumerate(names)}
    choose = jax.vmap(lambda x: jax.lax.platform_dependent(x, **branches))
    assert choose(jnp.zeros(1)) == jax.jit(choose)(jnp.zeros(1)) == 0


def test_a_function_may_close_over_an_array_of_xlas(script):
    done = script(
        """
        import jax, numpy as np
        table = jax.device_put(np.arange(1000), jax.devices("cpu")[0])
        y = jax.jit(lambda i: table[i])(jax.device_put(7, jax.devices("top")[0]))
        print(y, y.device.platform)
        """,
        JAX_PLATFORMS="cpu,top",
        JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS=1,
    )
    assert done.stdout == "7 top\n", done.stderr


def test_what_top_lacks_is_named_with_the_users_line():
    line = inspect.currentframe().f_lineno + 1
    foreign = jax.jit(lambda x: jax.ffi.ffi_call("my_kernel", x)(x))
    with pytest.raises(RuntimeError, match=f"test_programs.py:{line}:.*my_kernel"):
        (foreign(MATRIX) + 1).block_until_ready()
    assert jnp.ones(2).sum() == 2


def test_memory_analysis():
    x = jnp.ones((100, 100))
    memory = jax.jit(lambda x: jnp.sort(x @ x, 0)[0]).lower(x).compile().memory_analysis()
    assert (memory.argument_size_in_bytes, memory.output_size_in_bytes) == (40000, 400)
    assert memory.temp_size_in_bytes >= 40000


def test_a_serialised_executable_runs_in_another_process(script, tmp_path):
    saved = serialize_executable.serialize(jax.jit(jnp.cumsum).lower(jnp.ones(3)).compile())
    (tmp_path / "saved").write_bytes(pickle.dumps(saved))
    done = script(
        """
        import jax, pathlib, pickle
        from jax.experimental.serialize_executable import deserialize_and_load
        saved = pickle.loads(pathlib.Path(__file__).with_name("saved").read_bytes())
        print(deserialize_and_load(*saved)(jax.numpy.ones(3)))
        """
    )
    assert done.stdout == "[1. 2. 3.]\n", done.stderr


def test_a_damaged_executable_is_an_error():
    executable = jax.jit(jnp.cumsum).lower(jnp.ones(3)).compile().runtime_executable()
    client, devices = executable.client, jax.devices()
    whole = client.serialize_executable(executable)
    for damaged in (whole[:-100], whole.replace(b"token_results", b"token_resultz")):
        with pytest.raises(RuntimeError, match="damaged|truncated|not an executable"):
            client.deserialize_executable(damaged, devices)


def test_a_saved_function_has_its_derivative_rules(tmp_path):
    path = tmp_path / "f.jax"
    top_jax.save(path, lambda x: x * jax.lax.stop_gradient(x), np.float32(0))
    assert list(tmp_path.iterdir()) == [path]
    toptool = Path(sys.executable).with_name("toptool")
    command = [toptool, "run", path, "--input=f32=3", "--grad=0", f"--output={tmp_path}/out.npz"]
    subprocess.run(command, check=True)
    assert list(np.load(tmp_path / "out.npz").values()) == [9, 3]


def test_a_second_run_compiles_nothing(script, tmp_path):
    source = """
        import jax
        double = lambda x: jax.pure_callback(lambda v: 2 * v, x, x)
        print(jax.jit(double)(jax.numpy.arange(3.0) + 1))
        """
    first, second = (script(source, TOP_CACHE_DIR=tmp_path, TOP_LOG_COMPILES=1) for _ in range(2))
    assert first.stdout == second.stdout == "[2. 4. 6.]\n"
    assert first.stderr.count("top: compiled") == second.stderr.count("top: reused") >= 3
    assert "top: compiled" not in second.stderr


def test_pivoted_qr_takes_its_flags_at_run_time():
    geqp3 = jax._src.lax.linalg.geqp3
    pivots = geqp3(np.diag(np.float32([1, 3, 2])), np.zeros(3, np.int32))[1]
    assert pivots.tolist() == [2, 3, 1]
    with pytest.raises(RuntimeError, match="jpvt must be all zeros"):
        jax.block_until_ready(geqp3(MATRIX, np.ones(6, np.int32)))
