"""Passes tensors of NumPy, and of PyTorch if it is there, through the C API and back.

Usage: dlpack.py libtop_runtime.so MODULE, where the module subtracts two f32[n].
"""

import ctypes
import gc
import importlib
import importlib.util
import sys
import weakref
from types import ModuleType
from typing import Any, TypeAlias

Tensor: TypeAlias = Any  # Of a library that the linters do not have.
Pointer = ctypes.c_void_p
STRIDE_ERROR = 15
# A capsule keeps a pointer to its name.
NAMES = {False: b"dltensor", True: b"dltensor_versioned"}
USED = {False: b"used_dltensor", True: b"used_dltensor_versioned"}
SUFFIXES = {False: "", True: "_versioned"}

# First, since it may bring a newer C++ library than the system's.
torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
# PyDLL keeps the interpreter's lock, which the tensors' deleters may need.
top = ctypes.PyDLL(sys.argv[1])
top.top_last_error.restype = ctypes.c_char_p
top.top_buffer_data.restype = Pointer
python = ctypes.pythonapi
python.PyCapsule_GetPointer.restype = Pointer
python.PyCapsule_New.restype = ctypes.py_object


class RefusedError(Exception):
    """Holds a status of the C API, and its message."""


def make(function: str, *arguments: object) -> Pointer:
    made = Pointer()
    if status := getattr(top, function)(*arguments, ctypes.byref(made)):
        raise RefusedError(status, top.top_last_error())
    return made


def take(tensor: Tensor, versioned: bool) -> Pointer:
    options = {"max_version": (1, 0)} if versioned else {}
    capsule = ctypes.py_object(tensor.__dlpack__(**options))
    managed = Pointer(python.PyCapsule_GetPointer(capsule, NAMES[versioned]))
    buffer = make("top_buffer_from_dlpack" + SUFFIXES[versioned], managed)
    python.PyCapsule_SetName(capsule, USED[versioned])
    return buffer


class Offer:
    """A buffer as Python's array libraries want it."""

    def __init__(self, buffer: Pointer, versioned: bool) -> None:
        self.buffer, self.versioned = buffer, versioned

    def __dlpack__(self, **_: object) -> object:
        managed = make("top_buffer_to_dlpack" + SUFFIXES[self.versioned], self.buffer)
        return python.PyCapsule_New(managed, NAMES[self.versioned], None)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (1, 0)


def address(tensor: Tensor) -> int:
    return int(tensor.data_ptr() if hasattr(tensor, "data_ptr") else tensor.ctypes.data)


def exchange(library: ModuleType, dtypes: list[str], versioned: bool) -> None:
    for dtype in dtypes:
        tensor = library.asarray([[1, 0, 1], [0, 1, 1]], dtype=getattr(library, dtype))[1:]
        buffer = take(tensor, versioned)
        back = library.from_dlpack(Offer(buffer, versioned))
        top.top_buffer_free(buffer)
        assert (address(back), back.dtype) == (address(tensor), tensor.dtype)
        assert back.tolist() == [[0, 1, 1]]

    x = library.arange(4, dtype=library.float32)
    entry = make("top_module_entry", make("top_module_load", sys.argv[2].encode(), None), None)
    arguments = (Pointer * 2)(take(x * x, versioned), take(x, versioned))
    assert top.top_buffer_data(Pointer(arguments[1])) == address(x)
    result = Pointer()
    sizes = ctypes.c_size_t(2), ctypes.byref(result), ctypes.c_size_t(1)
    assert top.top_entry_call(entry, arguments, *sizes) == 0
    y = library.from_dlpack(Offer(result, versioned))
    assert address(y) == top.top_buffer_data(result)
    top.top_buffer_free(result)
    assert y.tolist() == [0, 0, 2, 6]

    for strided in (x[::2], x.reshape(2, 2).T):
        try:
            take(strided, versioned)
        except RefusedError as error:
            assert error.args[0] == STRIDE_ERROR
        else:
            sys.exit("a strided tensor was taken for a dense one")
    print(library.__name__, library.__version__, NAMES[versioned].decode(), "ok")


def check_lifetime(numpy: ModuleType) -> None:
    tensor = numpy.ones(3)
    alive, buffer = weakref.ref(tensor), take(tensor, False)
    del tensor
    gc.collect()
    assert alive() is not None
    top.top_buffer_free(buffer)
    assert alive() is None


def main() -> None:
    numpy = importlib.import_module("numpy")
    check_lifetime(numpy)
    common = ["int8", "uint8", "int64", "float16", "float32", "float64", "complex64"]
    exchange(numpy, common, False)
    if tuple(map(int, numpy.__version__.split(".")[:2])) >= (2, 1):
        exchange(numpy, [*common, "bool"], True)
    if torch:
        for versioned in (False, True):
            exchange(torch, [*common, "bool", "bfloat16"], versioned)


if __name__ == "__main__":
    main()
