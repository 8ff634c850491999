"""Lets a function that runs on Top close over arrays that are committed to `cpu`.

Libraries put their tables on the default device, which under `JAX_PLATFORMS=cpu,top` is XLA's. JAX
accepts that where it embeds a constant in the program, but not where it passes one as an argument,
as 0.12 does with all large ones.
"""

from __future__ import annotations

import jax
from jax._src import sharding_impls
from jax._src.interpreters import pxla

from top_jax._plugin import PLATFORM


def _is_on(sharding: pxla.MaybeSharding, platform: str) -> bool:
    if not isinstance(sharding, jax.sharding.Sharding) or not sharding._is_concrete:
        return False
    return all(device.platform == platform for device in sharding.device_set)


def install() -> None:
    original = pxla.hoist_constants_as_args

    def hoist(*args: object, **options: object) -> object:
        constants, avals, shardings, *rest = original(*args, **options)
        own, given = shardings[: len(constants)], shardings[len(constants) :]
        if any(_is_on(sharding, PLATFORM) for sharding in given):
            own = [sharding_impls.UNSPECIFIED if _is_on(s, "cpu") else s for s in own]
        return constants, avals, (*own, *given), *rest

    pxla.hoist_constants_as_args = hoist
