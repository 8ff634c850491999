"""DLPack for Top's arrays, which jaxlib offers only on the platforms that it knows.

Main memory passes between `top` and `cpu` without a copy, so arrays go by way of `cpu`.
"""

import jax
import numpy as np
from jax._src import array, dlpack

from top_jax._plugin import PLATFORM, require_cpu


def _is_tops_cpu(device: jax.Device) -> bool:
    return (device.platform, device.device_kind) == (PLATFORM, "cpu:0")


def _shared(x: jax.typing.ArrayLike, device: jax.Device | None) -> jax.Array:
    with jax.ensure_compile_time_eval():
        return jax.device_put(np.asarray(x), device, may_alias=True)


def _install_export() -> None:
    export, device_of = array.ArrayImpl.__dlpack__, array.ArrayImpl.__dlpack_device__

    def on_top(x: jax.Array) -> bool:
        return all(map(_is_tops_cpu, x.devices()))

    def to_capsule(x: jax.Array, **options: object) -> object:
        if on_top(x):
            require_cpu("Exports by DLPack")
            x = _shared(x, jax.devices("cpu")[0])
        return export(x, **options)

    def to_device(x: jax.Array) -> object:
        return (dlpack.DLDeviceType.kDLCPU, 0) if on_top(x) else device_of(x)

    array.ArrayImpl.__dlpack__, array.ArrayImpl.__dlpack_device__ = to_capsule, to_device


def _install_import() -> None:
    check, place = dlpack._check_device, dlpack._place_array

    def check_device(device: jax.Device, source: jax.Device, copy: bool | None) -> None:
        if not (device and _is_tops_cpu(device) and source.platform == "cpu"):
            check(device, source, copy)

    def place_array(
        x: jax.Array, device: jax.Device, source: jax.Device, copy: bool | None, *more: object
    ) -> jax.Array:
        # Left on `cpu`, the array would take all that is computed from it to XLA.
        target = device or _shared(np.zeros(()), None).device
        traced = isinstance(x, jax.core.Tracer)
        if traced or target.platform != PLATFORM or source.platform != "cpu":
            return place(x, device, source, copy, *more)
        if copy is False:
            check_device(target, source, copy)
        return _shared(place(x, None, source, copy), device)

    dlpack._check_device, dlpack._place_array = check_device, place_array


def install() -> None:
    _install_export()
    _install_import()
