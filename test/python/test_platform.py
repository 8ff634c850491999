import jax
import pytest

PRINT_PLATFORM = "import jax; print(jax.numpy.ones(1).device.platform)"


def test_the_first_platform_named_is_the_default(script):
    assert jax.default_backend() == "top"
    done = script(PRINT_PLATFORM)
    assert (done.stdout, done.stderr) == ("top\n", "")
    assert script(PRINT_PLATFORM, JAX_PLATFORMS="cpu,top").stdout == "cpu\n"


def test_other_programs_keep_their_platform(script):
    assert script(PRINT_PLATFORM, JAX_PLATFORMS=None).stdout == "cpu\n"


def test_a_program_that_overrides_the_choice_gets_a_warning(script):
    done = script("import jax; jax.config.update('jax_platforms', 'cpu'); " + PRINT_PLATFORM)
    assert done.stdout == "cpu\n"
    assert "does not run on Top" in done.stderr


def test_callbacks_say_that_they_need_the_cpu(script):
    done = script("import jax; jax.jit(lambda: jax.debug.print('x'))()", JAX_PLATFORMS="top")
    assert "set JAX_PLATFORMS=top,cpu" in done.stderr


@pytest.mark.parametrize("name", ["cpus", "interp", "vulkan:99"])
def test_a_device_that_cannot_be_used_is_an_error(script, name):
    done = script(PRINT_PLATFORM, TOP_DEVICES=name)
    assert done.returncode == 1
    assert name in done.stderr


def test_programs_run_on_the_device_of_their_arguments(script):
    done = script(
        """
        import jax, jax.numpy as jnp, numpy as np, pytest
        gpu, cpu = jax.devices()
        assert (gpu.device_kind, cpu.device_kind) == ("vulkan:0", "cpu:0")
        x = np.arange(12, dtype=np.float32).reshape(3, 4)
        double = lambda y: jax.pure_callback(lambda v: 2 * v, y, y)
        f = jax.jit(lambda x: double(jax.grad(lambda x: jnp.sum(x @ x.T))(x)), donate_argnums=0)
        for device in (gpu, cpu):
            y = f(jax.device_put(x, device))
            assert y.device == device
            for other in (gpu, cpu):
                assert (np.asarray(jax.device_put(y, other)) == 4 * x.sum(0)).all()
        both = jax.NamedSharding(jax.sharding.Mesh([gpu, cpu], "i"), jax.P("i"))
        with pytest.raises(RuntimeError, match="of one kind"):
            jnp.sin(jax.device_put(np.ones(2), both))
        """,
        TOP_DEVICES="vulkan,cpu",
    )
    assert done.returncode == 0, done.stderr
