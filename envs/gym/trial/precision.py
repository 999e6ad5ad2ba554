"""Whether observations keep their signal when they are stored as float32."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from echelon.core.arrays import Array

_LARGE = 1e3  # below this, what float32 cannot tell apart is taken for a simulator's jitter
_FEWEST_VALUES = 50  # of float32 that an entry's range must span
_FLOAT64_JITTER = 1e-13  # of a constant's size


def has_large_values(observation: Any) -> bool:
    """Returns whether an observation has numbers that are large, and of a more precise type than float32."""
    return any(np.abs(values).max(initial=0) >= _LARGE for _, values in _precise_parts(observation, ""))


def precision_faults(name: str, observations: Iterable[Any]) -> Iterator[str]:
    """Yields a fault for each entry that varies so little round a large offset that float32 rounds it away."""
    parts = defaultdict(list)
    for observation in observations:
        for path, values in _precise_parts(observation, "observation"):
            parts[path, values.size].append(values)
    for (path, _), rows in parts.items():
        values = np.array(rows)
        offset = np.abs(values).max(axis=0)
        spread = np.ptp(values, axis=0)
        resolution = np.spacing(offset.astype(np.float32))
        is_rounded = (values != values.astype(np.float32)).any(axis=0)
        varies_little = (_FLOAT64_JITTER * offset < spread) & (spread < _FEWEST_VALUES * resolution)
        for entry in np.flatnonzero((offset >= _LARGE) & is_rounded & varies_little):
            yield (
                f"{name}: entry {entry} of {path} varies by {spread[entry]:.2g} round {values[0, entry]:.3g}, but "
                f"observations are stored as float32, whose steps are {resolution[entry]:.2g} there; subtract the "
                "offset, in the environment or with gymnasium.wrappers.TransformObservation"
            )


def _precise_parts(value: Any, path: str) -> Iterator[tuple[str, Array]]:
    """Yields the path and the flat float64 values of each part of an observation that float32 might round."""
    if isinstance(value, Mapping):
        for key, part in value.items():
            yield from _precise_parts(part, f"{path}[{key!r}]")
    elif isinstance(value, tuple):
        for index, part in enumerate(value):
            yield from _precise_parts(part, f"{path}[{index}]")
    else:
        array = np.asarray(value)
        if array.dtype.kind in "iuf" and not np.can_cast(array.dtype, np.float32):
            yield path, array.astype(np.float64).ravel()
