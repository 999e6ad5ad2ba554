"""Batched matrix multiplication."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def batched_matmul(a: Tensor, b: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """Returns a @ b + bias, for a [rows, n, in], b [rows, in, out] and bias [rows, 1, out].

    A single CPU thread uses NumPy, since torch is slow on narrow matrices, and on AMD's CPUs.
    """
    if a.is_cpu and torch.get_num_threads() == 1:
        if out is None:
            out = torch.empty(*a.shape[:2], b.shape[2], dtype=torch.float32)
        np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    elif out is None:
        out = torch.bmm(a, b)
    else:
        out.copy_(torch.bmm(a, b))
    return out if bias is None else out.add_(bias)


def linear(x: Tensor, matrix: Tensor) -> Tensor:
    """Returns x @ weight + bias under autograd, for x [rows, n, in] and a matrix [rows, in + 1, out] of both."""
    if not (x.is_cpu and torch.get_num_threads() == 1):
        return torch.baddbmm(matrix[:, -1:], x, matrix[:, :-1])
    if torch.is_grad_enabled() and (x.requires_grad or matrix.requires_grad):
        return _NumpyLinear.apply(x, matrix)
    return _numpy_linear(x, matrix)


def _numpy_linear(x: Tensor, matrix: Tensor) -> Tensor:
    weights = matrix.numpy(force=True)
    out = x.new_empty(*x.shape[:2], matrix.shape[2])
    product = np.matmul(x.numpy(force=True), weights[:, :-1], out=out.numpy())
    product += weights[:, -1:]
    return out


class _NumpyLinear(torch.autograd.Function):
    """Lets autograd use NumPy's matrix multiplication, in both directions."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, matrix: Tensor) -> Tensor:
        ctx.save_for_backward(x, matrix)
        return _numpy_linear(x, matrix)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None]:
        x, matrix = ctx.saved_tensors
        if torch.is_grad_enabled():  # the gradient will itself be differentiated, as for a gradient penalty
            return grad @ matrix[:, :-1].mT, torch.cat([x.mT @ grad, grad.sum(dim=1, keepdim=True)], dim=1)
        needs_x_grad, needs_matrix_grad = ctx.needs_input_grad
        x_grad = matrix_grad = None
        grad = grad.contiguous()
        if needs_x_grad:
            weight = matrix.detach()[:, :-1].mT
            x_grad = grad * weight if grad.shape[2] == 1 else batched_matmul(grad, weight)
        if needs_matrix_grad:
            matrix_grad = matrix.new_empty(matrix.shape)
            batched_matmul(x.detach().mT, grad, out=matrix_grad[:, :-1])
            torch.sum(grad, dim=1, out=matrix_grad[:, -1])
        return x_grad, matrix_grad
