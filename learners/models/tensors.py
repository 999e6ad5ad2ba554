"""Copying between NumPy's arrays and torch's tensors."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor

from echelon.core.arrays import Array


def to_tensors(arrays: Sequence[Array], device: str) -> list[Tensor]:
    """Returns float32 copies, since BLAS rounds by alignment and only torch's own memory is always aligned alike."""
    return [torch.tensor(array, dtype=torch.float32, device=device) for array in arrays]


def to_array(tensor: Tensor) -> Array:
    """Returns a copy, which later updates leave as it is."""
    return tensor.cpu().numpy().copy()
