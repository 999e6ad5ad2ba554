"""Published policies, and how to run them without torch."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..envs.task import Array

# One network's published arrays. An actor has w0, b0, w1, b1, ..., shaped [members, in, out] and [members, 1, out].
Arrays = Mapping[str, Array]
Weights = Mapping[str, Arrays]  # by network name


class Actor:
    """A population of ReLU networks with tanh outputs."""

    def __init__(self, arrays: Arrays) -> None:
        self._layers = [(arrays[f"w{i}"], arrays[f"b{i}"]) for i in range(len(arrays)) if f"w{i}" in arrays]

    def __call__(self, inputs: Array) -> Array:
        """Every member's actions [members, n, out] within ±1, for inputs [n, in] or [members, n, in]."""
        *hidden, (last_weight, last_bias) = self._layers
        for weight, bias in hidden:
            inputs = inputs @ weight
            inputs += bias
            np.maximum(inputs, 0, out=inputs)
        return np.tanh(inputs @ last_weight + last_bias)
