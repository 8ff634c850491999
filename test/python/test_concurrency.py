import textwrap
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest

# The loop ends at once if `x` is 0, and never if it is 1.
SPIN = """
import jax, jax.numpy as jnp, numpy as np, os, signal, threading
spin = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] > 0, jnp.sqrt, x))
for _ in range(3):
    spin(jnp.zeros(1)).block_until_ready()
"""


def test_threads_compile_and_call_at_once():
    shared = jnp.ones((200, 200))

    def work(n):
        step = jax.jit(lambda x: x + n * (shared @ shared), donate_argnums=0)
        x = jnp.zeros_like(shared)
        for _ in range(50):
            x = step(x)
        return x

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(8)))
    assert [float(x.min()) for x in results] == [10000.0 * n for n in range(8)]


@pytest.mark.parametrize("wait", ["y.block_until_ready()", "jax.device_get(y)", "print(y + 1)"])
def test_ctrl_c_ends_the_wait_for_an_endless_program(script, wait):
    source = f"""
        y = spin(jnp.ones(1))
        assert not y.is_ready()
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {wait}
        except KeyboardInterrupt:
            print("interrupted")
        """
    done = script(SPIN + textwrap.dedent(source))
    assert (done.stdout, done.returncode) == ("interrupted\n", 0), done.stderr


def test_a_slow_result_arrives_in_the_memory_that_numpy_was_given():
    # Each step waits for the last, so this takes longer than the plug-in waits for an address.
    def step(_, x):
        return x * 1664525 + (x >> 7) + 1013904223

    slow = jax.jit(lambda x: jax.lax.fori_loop(0, 500_000_000, step, x))
    early = np.asarray(slow(jnp.uint32(1)))
    assert early == slow(jnp.uint32(1)).block_until_ready()


def test_a_forked_child_computes(script):
    source = """
        x = jnp.ones((300, 300))
        compute = lambda: spin(jnp.zeros(1))[0] == 0 and (x @ x @ x).min() == 90000
        # JAX 0.10.2 compiles on a thread of its own, which a child lacks.
        assert compute()
        child = os.fork()
        assert compute()
        os._exit(os.waitpid(child, 0)[1] != 0 if child else 0)
        """
    done = script(SPIN + textwrap.dedent(source))
    assert done.returncode == 0, done.stderr
