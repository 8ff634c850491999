"""Writes the exports in this folder, with inputs and JAX's answers for them. Needs JAX 0.10.2."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, export, lax

jax.config.update("jax_enable_x64", True)
HERE = Path(__file__).parent
rng = np.random.default_rng(0)


def classifier(w1: Array, b1: Array, w2: Array, x: Array, labels: Array) -> Array:
    logits = jnp.tanh(x @ w1 + b1) @ w2
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), labels[:, None], axis=1).mean()


def convnet(kernel: Array, x: Array) -> Array:
    x = lax.conv_general_dilated(x, kernel, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))
    x = lax.reduce_window(jnp.sin(x), -np.inf, lax.max, (1, 3, 1), (1, 2, 1), "SAME")
    x = lax.conv_general_dilated(x, kernel, (2,), "SAME", dimension_numbers=("NWC", "WIO", "NWC"))
    return (x.reshape(x.shape[0], -1) ** 2).mean()


def sequence(w: Array, xs: Array) -> Array:
    start = jnp.zeros(xs.shape[1:])
    hidden = lax.scan(lambda h, x: (jnp.tanh(h @ w + x),) * 2, start, xs, reverse=True)[1]
    scores = jnp.einsum("qbd,kbd->bqk", hidden, xs)
    visible = jnp.tril(jnp.ones(scores.shape[1:], bool))
    return (jax.nn.softmax(jnp.where(visible, scores, -1e30)) * scores).sum()


def algebra(scale: Array, x: Array, y: Array, z: Array) -> Array:
    pairs = x.reshape(-1, 2).sum(1) * y[1:]
    joined = jnp.concatenate([pairs, jnp.arange(z.shape[0] - pairs.shape[0])]) * z
    half = jnp.cumsum(joined)[: joined.shape[0] // 2]
    best = lax.top_k(y * scale, y.shape[0] - 1)[0]
    noise = jax.random.uniform(jax.random.key(1, impl="rbg"), half.shape, np.float32)
    return jnp.sin(scale * half * noise).sum() + best[::2].sum()


def pattern(array: Array) -> str:
    """Matches each element to eight decimals."""
    elements = (re.escape(f"{x:.15f}"[:-7]) + "[0-9]*" for x in np.ravel(array))
    return "{{" + "[][, ]+".join(elements).replace("\\-", "-") + "}}"


def evaluate(size: str, values: Mapping[str, int]) -> int:
    """A sum of products."""
    terms = (term.split("*") for term in size.split(" + "))
    return sum(math.prod(values.get(word) or int(word) for word in term) for term in terms)


def write(
    function: Callable[..., Array],
    shapes: Sequence[str],
    differentiated: int,
    calls: Mapping[str, Mapping[str, int]],
    constraints: Sequence[str] = (),
    own_gradient: bool = False,
) -> str:
    """Returns FileCheck's lines. An argument whose shape ends in `:` holds labels."""
    name = function.__name__
    scope = export.SymbolicScope(constraints)
    specs: list[Any] = [
        jax.ShapeDtypeStruct(
            export.symbolic_shape(shape.rstrip(":"), scope=scope),
            np.int32 if shape.endswith(":") else np.float64,
        )
        for shape in shapes
    ]
    gradient = jax.value_and_grad(function, range(differentiated))
    for suffix, exported in [("", function), ("_grad", gradient)][: 1 + own_gradient]:
        text = export.export(jax.jit(exported))(*specs).mlir_module()
        # Of the locations, only the names of arguments stay.
        for alias, label in re.findall(r'^(#loc\d*) = loc\(("\w+")\)$', text, flags=re.MULTILINE):
            text = re.sub(rf"(%arg\d+: tensor<[^>]*>) loc\({alias}\)", rf"\1 loc({label})", text)
        text = re.sub(r" loc\(#loc\d*\)|^#loc.*\n", "", text, flags=re.MULTILINE)
        (HERE / f"{name}{suffix}.mlir").write_text(text)
    checks = ""
    for label, sizes in calls.items():
        concrete = [[evaluate(str(size), sizes) for size in spec.shape] for spec in specs]
        args = [
            rng.integers(2, size=shape, dtype=np.int32)
            if spec.dtype == np.int32
            else rng.standard_normal(shape)
            for spec, shape in zip(specs, concrete, strict=True)
        ]
        np.savez_compressed(HERE / f"{name}_{label.lower()}.npz", *args)
        for result in jax.tree.leaves(gradient(*args)):
            checks += f"{name.upper()}_{label}: {pattern(result)}\n"
    return checks


BATCHES = {"ONE": {"batch": 1}, "SEVEN": {"batch": 7}, "THOUSAND": {"batch": 1000}}
ODD_AND_EVEN = {"ODD": {"b": 2, "n": 9}, "EVEN": {"b": 3, "n": 12}}
(HERE / "answers.txt").write_text(
    write(classifier, ["2,3", "3", "3,2", "batch,2", "batch:"], 3, BATCHES)
    + write(convnet, ["3,2,2", "b,n,2"], 1, ODD_AND_EVEN)
    + write(sequence, ["2,2", "n,b,2"], 1, ODD_AND_EVEN, own_gradient=True)
    + write(algebra, ["", "2*b", "b + 1", "b + n"], 1, ODD_AND_EVEN, ["n >= 4", "n >= b"])
)
