"""Registers the platform `top` with JAX."""

import os
from pathlib import Path

import jax

PLATFORM = "top"
LIBRARY = Path(__file__).parent / "lib" / "libtop_pjrt.so"


def initialize() -> None:
    """JAX calls this in every program before it opens its platforms.

    A program that has not named `top` among them is left as it is.
    """
    if PLATFORM not in (jax.config.values["jax_platforms"] or "").split(","):
        return
    # These reach into JAX's internals, which must not be able to break other programs.
    from jax._src import xla_bridge

    from top_jax import _callbacks, _dlpack, _rules

    # JAX warns at every start of each platform that is not on this list.
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    xla_bridge.register_plugin(
        PLATFORM,
        library_path=str(LIBRARY),
        options=lambda: {"devices": os.environ.get("TOP_DEVICES") or "cpu"},
    )
    _rules.install()
    _callbacks.install()
    _dlpack.install()
