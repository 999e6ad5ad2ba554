"""Batched matrix products, by the kernel that suits their size."""

from __future__ import annotations

import torch
from torch import Tensor

# From this many multiplications on, oneDNN repays its cost per call. It uses AVX-512 on any maker's CPU, where
# torch's own BLAS does so only on Intel's.
_LARGE = 2**22
_ONE_DNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias, for a [rows, n, in], b [rows, in, out] and bias [rows, 1, out]."""
    if a.shape[1] * a.shape[2] * b.shape[2] < _LARGE or not (_ONE_DNN and a.is_cpu):
        return torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)
    linear = torch.ops.mkldnn._linear_pointwise.default
    biases = [None] * len(a) if bias is None else bias[:, 0].unbind()
    rows = [linear(x, w, c, "none", [], "") for x, w, c in zip(a.unbind(), b.mT.unbind(), biases, strict=True)]
    return torch.stack(rows) if len(rows) > 1 else rows[0][None]
