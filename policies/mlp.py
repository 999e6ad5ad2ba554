"""Published networks, and how to run them without torch."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from echelon.core.arrays import Array

# One network's published arrays: w0, b0, w1, b1, ..., shaped [members, in, out] and [members, 1, out], where
# a layer that the members share has one row. It may also have `layer_norm`, `input_mean` and `input_scale`.
Arrays = Mapping[str, Array]
Weights = Mapping[str, Arrays]  # by network name

LAYER_NORM_EPSILON = 1e-5
_INPUT_BOUND = 10


def standardised(inputs: Array, mean: Array, scale: Array) -> Array:
    """Returns (x − mean) · scale, bounded so that an entry which seldom moves cannot swamp the rest."""
    return ((inputs - mean) * scale).clip(-_INPUT_BOUND, _INPUT_BOUND)


class NumpyMLP:
    """A published group of ReLU networks, one for each member, which NumPy runs."""

    def __init__(self, arrays: Arrays) -> None:
        arrays = {name: np.array(array) for name, array in arrays.items()}  # copies, which are aligned and our own
        self._arrays = arrays
        self._layers = [(arrays[f"w{i}"], arrays[f"b{i}"]) for i in range(len(arrays)) if f"w{i}" in arrays]
        last_weight, _ = self._layers[-1]
        self.members = len(last_weight)

    def outputs(self, x: Array) -> Array:
        """Returns every member's outputs [members, n, out] for inputs [n, in]."""
        if "input_mean" in self._arrays:
            x = standardised(x, self._arrays["input_mean"], self._arrays["input_scale"])
        *hidden, (last_weight, last_bias) = self._layers
        for weight, bias in hidden:
            x = x @ weight
            x += bias
            if "layer_norm" in self._arrays:
                x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + LAYER_NORM_EPSILON)
            np.maximum(x, 0, out=x)
        return x @ last_weight + last_bias

    def actions(self, inputs: Array) -> Array:
        """Returns every member's actions [members, n, out], within ±1."""
        return np.tanh(self.outputs(inputs))
