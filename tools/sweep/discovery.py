"""Finds JAX's public functions, and for each a call that JAX can trace."""

import importlib
import inspect
import pkgutil
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.scipy
import numpy as np
from calls import CALLS, Data, argument_for, optional_arguments

MODULES = ("numpy", "numpy.linalg", "numpy.fft", "lax", "lax.linalg", "nn", "random")

Function = Callable[..., Any]


class Uncallable(Exception):
    """JAX took none of the guesses. The message is its objection to the first."""


@dataclass(frozen=True)
class Case:
    """A function from arrays to a list of arrays."""

    name: str
    function: Function
    arguments: list[Any]
    results: list[Any]

    def inexact_arguments(self) -> list[int]:
        return [i for i, x in enumerate(self.arguments) if is_inexact(x)]


def is_inexact(array: jax.Array) -> bool:
    return bool(jax.numpy.issubdtype(array.dtype, np.inexact))


def public_functions() -> dict[str, Function]:
    """By their names without `jax.`. An alias counts once."""
    scipy = pkgutil.walk_packages(jax.scipy.__path__, "jax.scipy.")
    found: dict[int, tuple[str, Function]] = {}
    for module in (*MODULES, *(info.name.removeprefix("jax.") for info in scipy)):
        for name, value in sorted(vars(importlib.import_module(f"jax.{module}")).items()):
            is_function = callable(value) and not inspect.isclass(value)
            if is_function and not name.startswith("_"):
                found.setdefault(id(value), (f"{module}.{name}", value))
    return dict(found.values())


def case_names(functions: dict[str, Function]) -> list[str]:
    """The functions, and the further calls that the table has for them, as `name/variant`."""
    variants = [name for name in CALLS if "/" in name and name.split("/")[0] in functions]
    return sorted([*functions, *variants])


def required(function: Function) -> list[inspect.Parameter]:
    if isinstance(function, jax.numpy.ufunc):
        return [inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)] * int(function.nin)
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.default is p.empty and p.kind != p.VAR_KEYWORD]


def result_arrays(results: object) -> list[Any]:
    def data(leaf: jax.Array) -> jax.Array:
        is_key = hasattr(leaf, "dtype") and jax.numpy.issubdtype(leaf.dtype, jax.dtypes.prng_key)
        return jax.random.key_data(leaf) if is_key else jax.numpy.asarray(leaf)

    arrays = [data(leaf) for leaf in jax.tree.leaves(results)]
    return [array for array in arrays if isinstance(array, jax.Array)]


def guess(name: str, function: Function, data: Data) -> Case:
    """Chooses each argument by the name of its parameter. Those that are arrays become inputs."""
    if name in CALLS:
        parameters = required(CALLS[name])[1:]
        leading, target = [function], CALLS[name]
        keywords = {}
    else:
        parameters = required(function)
        leading, target = [], function
        keywords = optional_arguments(name, inspect.signature(function))
    positional = []
    for parameter in parameters:
        value = argument_for(name, parameter.name, data)
        if parameter.kind == parameter.KEYWORD_ONLY:
            keywords[parameter.name] = value
        else:
            positional.append(value)
    leaves, tree = jax.tree.flatten((positional, keywords))

    def call(*arrays: jax.Array) -> list[Any]:
        given = iter(arrays)
        values, named = tree.unflatten(
            [next(given) if isinstance(leaf, np.ndarray) else leaf for leaf in leaves]
        )
        return result_arrays(target(*leading, *values, **named))

    arguments = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]
    traced = jax.jit(call)
    results = traced.eval_shape(*arguments)
    if not results:
        raise ValueError("it gives no arrays")
    return Case(name, traced, arguments, results)


def candidates(name: str, dtype: str, other_dtypes: bool) -> Iterator[Data]:
    for each in (dtype, "int32", "complex64", "bool") if other_dtypes else (dtype,):
        for shape in ((4, 4), (6,)):
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            yield Data(name, rng, jax.numpy.dtype(each), shape)


def find_case(name: str, function: Function, dtype: str, other_dtypes: bool) -> Case:
    objections = []
    for data in candidates(name, dtype, other_dtypes):
        try:
            return guess(name, function, data)
        except Exception as error:
            objections.append(f"{type(error).__name__}: {error}")
    raise Uncallable(objections[0])
