"""Turning an observation into a vector of numbers.

Gymnasium's `flatten` does most of it: a `Box` is laid out flat, and a `Discrete` becomes one-hot. Grids of categories
and text mean little as plain numbers, so they are encoded here.
"""

import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from gymnasium.spaces import Box, Dict, Space, Text, Tuple, flatdim, flatten

from echelon.core.arrays import Array
from echelon.envs.gym import minigrid

LARGEST_OBSERVATION = 4096  # values
_MOST_CATEGORIES = 16  # of a cell in a grid
_TEXT_SIZE = 128


class Features(Protocol):
    """A function from an observation, or from a part of one, to a vector [size]."""

    @property
    def size(self) -> int: ...

    def __call__(self, value: Any) -> Array: ...


@dataclass(frozen=True)
class Flattened:
    """What Gymnasium's `flatten` gives."""

    space: Space[Any]

    @property
    def size(self) -> int:
        return flatdim(self.space)

    def __call__(self, value: Any) -> Array:
        return np.asarray(flatten(self.space, value))


class OneHot:
    """Whole numbers, each with an entry for every value that it may take. `low` and `high` are flat, and inclusive."""

    def __init__(self, low: Array, high: Array) -> None:
        self._low = low.astype(np.int64)
        self._counts = high.astype(np.int64) - self._low + 1
        self._starts = np.cumsum(self._counts) - self._counts
        self.size = int(self._counts.sum())

    def __call__(self, value: Any) -> Array:
        categories = np.ravel(value).astype(np.int64) - self._low
        if np.count_nonzero((categories < 0) | (categories >= self._counts)):
            raise ValueError("a grid holds a value outside the bounds of its space; correct the observation_space")
        features = np.zeros(self.size, np.float32)
        features[self._starts + categories] = 1
        return features


class BagOfWords:
    """Text, as counts of its words and of its pairs of neighbouring words. Hashing them needs no vocabulary."""

    size = _TEXT_SIZE

    def __call__(self, value: Any) -> Array:
        return _hashed_words(str(value))


@lru_cache(maxsize=4096)
def _hashed_words(text: str) -> Array:
    words = re.findall(r"\w+", text.lower())
    counts = np.zeros(_TEXT_SIZE, np.float32)
    for term in [*words, *map(" ".join, pairwise(words))]:
        counts[zlib.crc32(term.encode()) % _TEXT_SIZE] += 1
    return counts


@dataclass(frozen=True)
class Joined:
    """The parts of a `Dict` or a `Tuple`, side by side."""

    parts: Sequence[tuple[str | int, Features]]

    @property
    def size(self) -> int:
        return sum(part.size for _, part in self.parts)

    def __call__(self, value: Any) -> Array:
        return np.concatenate([part(value[key]) for key, part in self.parts], dtype=np.float32)


def encoded(space: Space[Any], of_minigrid: bool) -> Features:
    """Returns features in which text is a bag of words, and a small grid of a few whole numbers is one-hot."""
    if isinstance(space, Dict):
        return Joined([(key, encoded(part, of_minigrid)) for key, part in space.items()])
    if isinstance(space, Tuple):
        return Joined([(index, encoded(part, of_minigrid)) for index, part in enumerate(space)])
    if isinstance(space, Text) or minigrid.is_mission(space):
        return BagOfWords()
    if isinstance(space, Box) and space.dtype.kind in "iu" and len(space.shape) > 1:
        return _grid(minigrid.with_true_bounds(space) if of_minigrid else space)
    return Flattened(space)


def _grid(space: Box) -> Features:
    counts = space.high.astype(np.float64) - space.low + 1
    is_categorical = 2 < counts.max() <= _MOST_CATEGORIES  # a grid of two values is as good as one-hot already
    if is_categorical and counts.sum() <= LARGEST_OBSERVATION:
        return OneHot(space.low.ravel(), space.high.ravel())
    return Flattened(space)
