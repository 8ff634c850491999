"""Saves a function for C++ and `toptool`."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

import jax


def save(
    path: str | os.PathLike[str],
    function: Callable[..., object],
    *args: object,
    order: int = 1,
    **kwargs: object,
) -> None:
    """Writes `function` with its derivative rules, as a file for `top::Graph::load` or `toptool`.

    The arguments are examples or `jax.ShapeDtypeStruct`s, whose sizes may be symbolic. `order` is
    that of the highest derivative to be taken. The file appears whole or not at all.
    """
    jitted = function if isinstance(function, jax.stages.Wrapped) else jax.jit(function)
    # What JAX lowers for a CPU runs on all of Top's devices.
    exported = jax.export.export(jitted, platforms=["cpu"])(*args, **kwargs)
    contents = exported.serialize(vjp_order=order)
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder) / target.name
        draft.write_bytes(contents)
        draft.replace(target)
