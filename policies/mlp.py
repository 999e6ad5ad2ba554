"""Published networks, and how to run them without torch."""

from collections.abc import Mapping

import numpy as np

from echelon.core.arrays import Array
from echelon.policies.model import Model

# One network's published arrays: w0, b0, w1, b1, ..., shaped [members, in, out] and [members, 1, out], where
# a layer that the members share has one row. It may also have `layer_norm`, `input_mean` and `input_scale`.
Arrays = Mapping[str, Array]
Weights = Mapping[str, Arrays]  # by network name

LAYER_NORM_EPSILON = 1e-5


class NumpyMLP(Model):
    """A published group of ReLU networks, one for each member, which NumPy runs."""

    def __init__(self, arrays: Arrays) -> None:
        layers = [(arrays[f"w{i}"], arrays[f"b{i}"]) for i in range(len(arrays)) if f"w{i}" in arrays]
        self._layers = [(np.array(weight), np.array(bias)) for weight, bias in layers]  # aligned, and our own
        self._layer_norm = "layer_norm" in arrays
        last_weight, _ = self._layers[-1]
        super().__init__(arrays, members=len(last_weight))

    def _forward(self, inputs: Array) -> Array:
        *hidden, (last_weight, last_bias) = self._layers
        x = inputs
        for weight, bias in hidden:
            x = x @ weight
            x += bias
            if self._layer_norm:
                x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + LAYER_NORM_EPSILON)
            np.maximum(x, 0, out=x)
        return x @ last_weight + last_bias
