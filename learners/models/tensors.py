"""Copying between NumPy's arrays and torch's tensors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from echelon.core.arrays import Array


def to_tensors(arrays: Sequence[Array], device: str) -> list[Tensor]:
    """Returns float32 copies, since BLAS rounds by alignment and only torch's own memory is always aligned alike."""
    return [torch.tensor(array, dtype=torch.float32, device=device) for array in arrays]


def to_array(tensor: Tensor) -> Array:
    """Returns a copy, which later updates leave as it is."""
    return tensor.numpy(force=True).copy()


def as_tensors(columns: Any, device: str) -> Any:
    """Returns the same structure with a tensor for each array: int64 for whole numbers, bool, or else float32."""

    def to_tensor(column: Array | Tensor) -> Tensor:
        if isinstance(column, Tensor):
            return column.to(device)
        dtype = {"i": torch.int64, "u": torch.int64, "b": torch.bool}.get(column.dtype.kind, torch.float32)
        return torch.tensor(np.ascontiguousarray(column), dtype=dtype, device=device)

    return map_leaves(to_tensor, columns)


def map_leaves(function: Callable[[Any], Any], columns: Any) -> Any:
    """Applies a function to each array or tensor in nested tuples, lists, dicts and dataclasses."""
    if isinstance(columns, Tensor | np.ndarray):
        return function(columns)
    if isinstance(columns, Mapping):
        return {name: map_leaves(function, column) for name, column in columns.items()}
    if isinstance(columns, tuple | list):
        make = getattr(columns, "_make", type(columns))
        return make([map_leaves(function, column) for column in columns])
    if is_dataclass(columns) and not isinstance(columns, type):
        by_name = {field.name: getattr(columns, field.name) for field in fields(columns)}
        return replace(columns, **map_leaves(function, by_name))
    return columns


def leaves(columns: Any) -> list[Any]:
    """Returns the arrays or tensors in a nested structure."""
    found: list[Any] = []
    map_leaves(found.append, columns)
    return found
