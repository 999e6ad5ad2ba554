"""Batched matrix products. One CPU thread takes NumPy's: torch's are slow on narrow matrices, and on AMD's CPUs."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """a @ b + bias, for a [rows, n, in], b [rows, in, out] and bias [rows, 1, out]."""
    if a.is_cpu and torch.get_num_threads() == 1:
        out = torch.empty(*a.shape[:2], b.shape[2], dtype=torch.float32) if out is None else out
        np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    else:
        out = torch.bmm(a, b) if out is None else out.copy_(torch.bmm(a, b))
    return out if bias is None else out.add_(bias)
