"""The shape of the built-in MLP, and how a group of them lies in flat buffers.

With flat buffers, an optimiser step or a target update is a single operation.

A group has two buffers: `[trunks, heads]`. A row of the first holds one network's hidden layers, and a row of the
second one network's output layer. If there are fewer trunks than heads, consecutive heads share a trunk.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from echelon.core.arrays import Array
from echelon.learners.models.tensors import to_array
from echelon.policies.mlp import Arrays

_HEAD_BOUND = 0.003  # on a head's initial weights, so that actions and values start near zero


@dataclass(frozen=True)
class MLPShape:
    """Linear layers with ReLUs between them. The last is the head, and the others are the trunk."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    layer_norm: bool = False  # before each ReLU, without gain or bias
    skip_inputs: int = 0  # so many of the last inputs enter the second layer too

    @property
    def layers(self) -> list[tuple[int, int]]:
        """Each layer's numbers of inputs and outputs."""
        layers = list(pairwise(self.sizes))
        if self.skip_inputs:
            inputs, outputs = layers[1]
            layers[1] = inputs + self.skip_inputs, outputs
        return layers

    @cached_property
    def _parameter_counts(self) -> list[int]:
        return [(inputs + 1) * outputs for inputs, outputs in self.layers]

    def initial_buffers(self, trunks: int, heads: int, rng: np.random.Generator, device: str) -> list[Tensor]:
        """Draws trunks [trunks, size], uniform within ±1/√fan-in, and heads [heads, size] near zero."""
        *trunk_counts, head_count = self._parameter_counts
        layer_bounds = [inputs**-0.5 for inputs, _ in self.layers]
        bounds = np.repeat(layer_bounds, self._parameter_counts)[:-head_count]
        trunk = rng.uniform(-bounds, bounds, (trunks, sum(trunk_counts)))
        head = rng.uniform(-_HEAD_BOUND, _HEAD_BOUND, (heads, head_count))
        return [torch.tensor(values, dtype=torch.float32, device=device) for values in (trunk, head)]

    def split(self, buffers: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Returns views of the buffers as each layer's weight [rows, in, out] and bias [rows, 1, out]."""
        return [(matrix[:, :-1], matrix[:, -1:]) for matrix in self.matrices(buffers)]

    def matrices(self, buffers: list[Tensor]) -> list[Tensor]:
        """Returns views of the buffers as a matrix [rows, in + 1, out] for each layer: its weight, then its bias."""
        trunk, head = buffers
        flat_layers = [*trunk.split_with_sizes(self._parameter_counts[:-1], dim=1), head]
        widths = self.sizes[1:]
        return [flat.view(flat.shape[0], -1, width) for flat, width in zip(flat_layers, widths, strict=True)]

    def publish(self, buffers: list[Tensor]) -> Arrays:
        """Returns copies of the weights, as `NumpyMLP` takes them."""
        arrays: dict[str, Array] = {}
        for layer, (weight, bias) in enumerate(self.split(buffers)):
            arrays[f"w{layer}"] = to_array(weight)
            arrays[f"b{layer}"] = to_array(bias)
        if self.layer_norm:
            arrays["layer_norm"] = np.ones(1, bool)
        return arrays
