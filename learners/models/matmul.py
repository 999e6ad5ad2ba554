"""Batched matrix multiplication."""

from __future__ import annotations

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
