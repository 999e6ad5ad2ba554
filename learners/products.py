"""Batched matrix products, by the kernel that suits their size.

On a CPU torch's own BLAS is the slowest choice: it uses AVX-512 only on Intel's, and is slow on narrow matrices.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

_LARGE = 2**22  # from this many multiplications on, oneDNN repays its cost per call
_ONE_DNN = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """a @ b + bias, for a [rows, n, in], b [rows, in, out] and bias [rows, 1, out]."""
    rows, n, inner = a.shape
    if not a.is_cpu:
        result = torch.bmm(a, b) if bias is None else torch.baddbmm(bias, a, b)
        return result if out is None else out.copy_(result)
    if _ONE_DNN and n * inner * b.shape[2] >= _LARGE:
        linear = torch.ops.mkldnn._linear_pointwise.default
        parts = [linear(x, w, None, "none", [], "") for x, w in zip(a.unbind(), b.mT.unbind(), strict=True)]
        if out is None:
            out = torch.stack(parts) if rows > 1 else parts[0][None]
        else:
            torch._foreach_copy_(out.unbind(), parts)
    else:
        out = torch.empty(rows, n, b.shape[2]) if out is None else out
        np.matmul(a.numpy(), b.numpy(), out=out.numpy())
    return out if bias is None else out.add_(bias)
