"""Registers the platform `top` with JAX."""

import os
import re
import warnings
from pathlib import Path

import jax

PLATFORM = "top"
LIBRARY = Path(__file__).parent / "lib" / "libtop_pjrt.so"


def _chosen_platforms() -> list[str]:
    return str(jax.config.values["jax_platforms"]).split(",")


def _cpu_device_count() -> int:
    """As many as the program has asked XLA to make of the CPU."""
    flags = re.findall(
        r"--xla_force_host_platform_device_count=(\d+)", os.environ.get("XLA_FLAGS", "")
    )
    chosen = int(jax.config.values["jax_num_cpu_devices"])
    return max(chosen if chosen >= 0 else int(flags[-1] if flags else 1), 1)


def require_cpu(feature: str) -> None:
    if "cpu" not in _chosen_platforms():
        raise RuntimeError(f"{feature} on Top need the platform cpu too: set JAX_PLATFORMS=top,cpu")


def initialize() -> None:
    """JAX calls this in every program before it opens its platforms.

    A program that has not named `top` among them is left as it is.
    """
    if PLATFORM not in _chosen_platforms():
        if PLATFORM in os.environ.get("JAX_PLATFORMS", "").split(","):
            warnings.warn(
                "JAX_PLATFORMS names top, but the program has set jax_platforms to "
                f"{jax.config.values['jax_platforms']!r}, so it does not run on Top",
                stacklevel=1,
            )
        return
    # These reach into JAX's internals, which must not be able to break other programs.
    from jax._src import xla_bridge

    from top_jax import _callbacks, _constants, _dlpack, _rules

    # JAX warns at every start of each platform that is not on this list.
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    xla_bridge.register_plugin(
        PLATFORM,
        library_path=str(LIBRARY),
        options=lambda: {
            "devices": os.environ.get("TOP_DEVICES") or ",".join(["cpu"] * _cpu_device_count())
        },
    )
    _rules.install()
    _callbacks.install()
    _constants.install()
    _dlpack.install()
