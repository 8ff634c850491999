"""Jobs that have a library of their own: inference, by ONNX Runtime, and sorting, by NumPy."""

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import onnxruntime
from jax import Array, lax
from numpy.random import Generator
from onnx import TensorProto, helper, numpy_helper
from workloads import Program, normal

# A program, the name of its specialist, and a call of that.
Case = tuple[Program, str, Callable[[], list[np.ndarray]]]

# The width and the stride of each block.
RESNET_BLOCKS = [(64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)]
MOBILE_BLOCKS = [(24, 2), (24, 1), (32, 2), (32, 1), (64, 2), (64, 1), (96, 1), (96, 1)]
MOBILE_BLOCKS += [(160, 2), (160, 1)]


class Network:
    """Builds a network twice: as an ONNX graph, and as a JAX function with constant weights."""

    def __init__(self, rng: Generator) -> None:
        self.rng = rng
        self.nodes: list[Any] = []
        self.steps: list[tuple[str, Callable[..., Array], tuple[str, ...]]] = []
        self.weights: dict[str, np.ndarray] = {}

    def weight(self, *shape: int, fan_in: int = 100) -> str:
        name = f"w{len(self.weights)}"
        self.weights[name] = normal(self.rng, *shape, spread=fan_in**-0.5)
        return name

    def op(self, kind: str, function: Callable[..., Array], *inputs: str, **options: object) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **options))
        self.steps.append((name, function, inputs))
        return name

    def conv(
        self, x: str, before: int, after: int, size: int, stride: int = 1, groups: int = 1
    ) -> str:
        def apply(x: Array, kernel: Array, bias: Array) -> Array:
            pads = [(size // 2, size // 2)] * 2
            y = lax.conv_general_dilated(
                x, kernel, (stride, stride), pads, feature_group_count=groups
            )
            return y + bias[:, None, None]

        depth = before // groups
        inputs = (
            x,
            self.weight(after, depth, size, size, fan_in=depth * size**2),
            self.weight(after),
        )
        return self.op(
            "Conv", apply, *inputs, strides=[stride] * 2, pads=[size // 2] * 4, group=groups
        )

    def pool(self, x: str) -> str:
        def apply(x: Array) -> Array:
            pads = [(0, 0), (0, 0), (1, 1), (1, 1)]
            return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 3, 3), (1, 1, 2, 2), pads)

        return self.op("MaxPool", apply, x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def relu(self, x: str) -> str:
        return self.op("Relu", jax.nn.relu, x)

    def add(self, x: str, y: str) -> str:
        return self.op("Add", jnp.add, x, y)

    def finish(self, *shape: int) -> Case:
        last = self.steps[-1][0]

        def function(x: Array) -> Array:
            values = {"x": x, **self.weights}
            for name, step, inputs in self.steps:
                values[name] = step(*(values[each] for each in inputs))
            return values[last]

        graph = helper.make_graph(
            self.nodes,
            "network",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
            [helper.make_tensor_value_info(last, TensorProto.FLOAT, None)],
            [numpy_helper.from_array(values, name) for name, values in self.weights.items()],
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = len(os.sched_getaffinity(0))
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        x = normal(self.rng, *shape)
        return Program(function, [x]), "ONNX Runtime", lambda: session.run(None, {"x": x})


def resnet18(rng: Generator) -> Case:
    n, width = Network(rng), 64
    x = n.pool(n.relu(n.conv("x", 3, 64, 7, 2)))
    for after, stride in RESNET_BLOCKS:
        y = n.conv(n.relu(n.conv(x, width, after, 3, stride)), after, after, 3)
        x, width = n.relu(n.add(y, n.conv(x, width, after, 1, stride) if stride > 1 else x)), after
    return n.finish(1, 3, 224, 224)


def inverted_residuals(rng: Generator) -> Case:
    n, width = Network(rng), 16
    x = n.relu(n.conv("x", 3, 16, 3, 2))
    for after, stride in MOBILE_BLOCKS:
        wide = 6 * width
        y = n.relu(n.conv(n.relu(n.conv(x, width, wide, 1)), wide, wide, 3, stride, wide))
        y = n.conv(y, wide, after, 1)
        x, width = n.add(x, y) if after == width else y, after
    return n.finish(1, 3, 224, 224)


def few_rows(rng: Generator) -> Case:
    n, x = Network(rng), "x"
    for before, after in [(384, 1536), (1536, 384)] * 3:
        product = n.op("MatMul", jnp.matmul, x, n.weight(before, after, fan_in=before))
        x = n.relu(n.add(product, n.weight(after)))
    return n.finish(16, 384)


def sort(rng: Generator) -> Case:
    x = normal(rng, 1_000_001)
    return Program(jnp.sort, [x]), "NumPy", lambda: [np.sort(x)]


def median(rng: Generator) -> Case:
    x = normal(rng, 1_000_001)
    return Program(jnp.median, [x]), "NumPy", lambda: [np.median(x)]


SPECIALISTS = {
    make.__name__: make for make in (resnet18, inverted_residuals, few_rows, sort, median)
}
