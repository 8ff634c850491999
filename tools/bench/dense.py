"""The dense workloads again, written for PyTorch with its fused library calls."""

import os
from collections.abc import Callable

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor
from workloads import Program


def mlp(*args: Tensor) -> Tensor:
    w1, b1, w2, b2, w3, b3, x, labels = args
    hidden = torch.addmm(b2, torch.addmm(b1, x, w1).tanh(), w2).tanh()
    return F.cross_entropy(torch.addmm(b3, hidden, w3), labels.long())


def convnet(k1: Tensor, k2: Tensor, w: Tensor, x: Tensor, labels: Tensor) -> Tensor:
    # The images stay channels-last in memory, which is PyTorch's faster layout on a CPU.
    x = x.permute(0, 3, 1, 2)
    for kernel in k1, k2:
        x = F.avg_pool2d(F.silu(F.conv2d(x, kernel.permute(3, 2, 0, 1), padding=1)), 2)
    return F.cross_entropy(x.permute(0, 2, 3, 1).flatten(1) @ w, labels.long())


def transformer(qkv: Tensor, out: Tensor, up: Tensor, down: Tensor, x: Tensor) -> Tensor:
    width = x.shape[-1:]
    q, k, v = (F.layer_norm(x, width) @ qkv).unflatten(-1, (3, 8, -1)).permute(2, 0, 3, 1, 4)
    attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + attended.transpose(1, 2).reshape(x.shape) @ out
    x = x + F.gelu(F.layer_norm(x, width) @ up, approximate="tanh") @ down
    return x.square().mean()


def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    # Only arrays of rank 4 reach the fused kernel.
    return F.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]


def norm_softmax(x: Tensor, gain: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(F.layer_norm(x, gain.shape, gain), labels.long())


TWINS: dict[str, Callable[..., Tensor]] = {
    "matmul": torch.matmul,
    "mlp_grad": mlp,
    "convnet_grad": convnet,
    "transformer_grad": transformer,
    "attention": attention,
    "norm_softmax_grad": norm_softmax,
}


def bind(name: str, program: Program) -> Callable[[], list[np.ndarray]]:
    """A call of the workload's twin on the same inputs, with the same gradients."""
    torch.set_num_threads(len(os.sched_getaffinity(0)))
    args = [torch.tensor(a, requires_grad=i in program.wrt) for i, a in enumerate(program.args)]
    wrt = [args[i] for i in program.wrt]

    def call() -> list[np.ndarray]:
        value = TWINS[name](*args)
        gradients = torch.autograd.grad(value, wrt) if wrt else ()
        return [result.detach().numpy() for result in (value, *gradients)]

    return call
