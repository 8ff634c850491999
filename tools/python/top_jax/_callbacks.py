"""Calls from compiled programs back into Python. `frontend/pjrt/callbacks.cpp` is the other side.

JAX lowers every kind of callback through one function, which refuses platforms that it does not
know. So it lowers them as for a CPU, and the custom call is then pointed at a table of Top's.
"""

from __future__ import annotations

import ctypes
import dataclasses
import functools
import itertools
import traceback
import weakref
from collections.abc import Callable, Sequence

import numpy as np
from jax._src import callback, core, dtypes, mesh, sharding_impls
from jax._src.lib.mlir import ir
from jax.interpreters import mlir

from top_jax._plugin import LIBRARY, PLATFORM, require_cpu


class _Bytes(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))

    def view(self, aval: core.ShapedArray) -> np.ndarray:
        memory = (ctypes.c_char * self.size).from_address(self.data) if self.size else bytearray()
        # The tangents of integers are bools in a program.
        dtype = np.bool_ if aval.dtype == dtypes.float0 else aval.dtype
        return np.frombuffer(memory, dtype).reshape(aval.shape)


@dataclasses.dataclass(eq=False)
class _Callback:
    function: Callable[..., Sequence[np.ndarray]]
    inputs: list[core.ShapedArray]
    outputs: list[core.ShapedArray]
    has_token: bool

    def __call__(self, arrays: ctypes._Pointer[_Bytes]) -> None:
        # The program reuses its memory, and the function may keep its arguments.
        arguments = [arrays[i].view(aval).copy() for i, aval in enumerate(self.inputs)]
        if self.has_token:
            results = self.function(None, *arguments)[1:]
        else:
            results = self.function(*arguments)
        for i, (aval, result) in enumerate(zip(self.outputs, results, strict=True)):
            value = False if aval.dtype == dtypes.float0 else result
            arrays[len(arguments) + i].view(aval)[...] = value


_callbacks: weakref.WeakValueDictionary[int, _Callback] = weakref.WeakValueDictionary()
_numbers = itertools.count()
_Fail = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p)
_Handler = ctypes.CFUNCTYPE(None, ctypes.c_uint64, ctypes.POINTER(_Bytes), ctypes.c_void_p, _Fail)


def _handle(
    number: int, arrays: ctypes._Pointer[_Bytes], context: int, fail: Callable[[int, bytes], None]
) -> None:
    try:
        # The function gets arrays of the platform cpu, which a mesh of Top's devices would refuse.
        with (
            mesh.use_abstract_mesh(mesh.empty_abstract_mesh),
            sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh),
        ):
            _callbacks[number](arrays)
    except BaseException:  # Also Ctrl-C, which cannot unwind through the program.
        message = f"a callback raised an exception:\n{traceback.format_exc()}"
        fail(context, message.encode(errors="backslashreplace"))


_handler = _Handler(_handle)


def _redirect_last_call(number: int) -> None:
    block = ir.InsertionPoint.current.block
    call = next(op for op in reversed(block.operations) if "call_target_name" in op.attributes)
    call.attributes["call_target_name"] = ir.StringAttr.get("top_python_callback")
    call.attributes["top.callback"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)


def install() -> None:
    original = callback.emit_python_callback

    @functools.wraps(original)
    def emit(
        ctx: mlir.LoweringRuleContext,
        callback: Callable[..., object],
        token: ir.Value | None,
        operands: Sequence[ir.Value],
        operand_avals: Sequence[core.ShapedArray],
        result_avals: Sequence[core.ShapedArray],
        **options: object,
    ) -> object:
        arguments = (callback, token, operands, operand_avals, result_avals)
        module = ctx.module_context
        if tuple(module.platforms) != (PLATFORM,):
            return original(ctx, *arguments, **options)
        require_cpu("Callbacks")
        as_cpu = ctx.replace(module_context=module.replace(platforms=("cpu",), backend=None))
        lowered = original(as_cpu, *arguments, **options)
        inputs, outputs = ([core.physical_aval(a) for a in x] for x in arguments[-2:])
        number = next(_numbers)
        # The executable holds this list, and so keeps the table's entry alive.
        module.host_callbacks[-1] = _callbacks[number] = _Callback(
            module.host_callbacks[-1], inputs, outputs, has_token=token is not None
        )
        _redirect_last_call(number)
        return lowered

    callback.emit_python_callback = mlir.emit_python_callback = emit
    ctypes.CDLL(str(LIBRARY)).top_pjrt_handle_callbacks(_handler)
