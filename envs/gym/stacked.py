"""Reading many recorded observations at once. They are stacked as in Minari: each part of a space is one array."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Space, Tuple

from echelon.core.arrays import Array
from echelon.envs.gym.features import Features, Flattened, Joined


def check_same_layout(task: str, ours: Space[Any], recorded: Space[Any]) -> None:
    """Raises `ValueError` if recorded observations have other parts, kinds or shapes. A Box's bounds are unused."""
    for mismatch in _mismatches(ours, recorded, "observation"):
        raise ValueError(f"{mismatch} in {task}")


def _mismatches(ours: Space[Any], recorded: Space[Any], path: str) -> Iterator[str]:
    if isinstance(ours, Dict) and isinstance(recorded, Dict):
        if ours.keys() != recorded.keys():
            yield f"its {path} has the keys {list(recorded)}, but {list(ours)}"
            return
        for key in ours:
            yield from _mismatches(ours[key], recorded[key], f"{path}[{key!r}]")
    elif isinstance(ours, Tuple) and isinstance(recorded, Tuple) and len(ours) == len(recorded):
        for index in range(len(ours)):
            yield from _mismatches(ours[index], recorded[index], f"{path}[{index}]")
    elif not _is_alike(ours, recorded):
        yield f"its {path} is {_described(recorded)}, but {_described(ours)}"


def _is_alike(ours: Space[Any], recorded: Space[Any]) -> bool:
    if isinstance(ours, Box) and isinstance(recorded, Box):
        return ours.shape == recorded.shape
    return ours == recorded or (_is_text(ours) and _is_text(recorded))


def _is_text(space: Space[Any]) -> bool:
    return space.dtype is not None and space.dtype.kind == "U"


def _described(space: Space[Any]) -> str:
    if isinstance(space, Box):
        return f"a Box of shape {space.shape}"
    return f"a Dict of {list(space)}" if isinstance(space, Dict) else str(space)


def stacked_features(features: Features, values: Any) -> Array:
    """Returns the features [n, size] of n observations. Boxes, which are most data, take no loop over them."""
    if isinstance(features, Joined):
        return np.hstack([stacked_features(part, values[key]) for key, part in features.parts])
    if isinstance(features, Flattened):
        return _flattened(features.space, values)
    return np.array([features(value) for value in values], np.float32)


def _flattened(space: Space[Any], values: Any) -> Array:
    if isinstance(space, Dict):
        return np.hstack([_flattened(part, values[key]) for key, part in space.items()])
    if isinstance(space, Tuple):
        return np.hstack([_flattened(part, each) for part, each in zip(space, values, strict=True)])
    if isinstance(space, Box):
        return np.asarray(values, space.dtype).reshape(len(values), -1).astype(np.float32)
    return np.array([Flattened(space)(value) for value in values], np.float32)
