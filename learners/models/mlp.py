"""Populations of small networks in flat buffers, with the backward pass written out.

Networks this small spend their time on the overhead of each operation, and autograd doubles it. With flat
buffers, an optimiser step or a target update is a single operation.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from echelon.learners.models.matmul import product
from echelon.policies.mlp import LAYER_NORM_EPSILON

_HEAD_BOUND = 0.003
_relu_backward = torch.ops.aten.threshold_backward.default
_layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default


@dataclass(frozen=True)
class Shape:
    """Linear layers with ReLUs between them. The last is the head, and the others are the trunk."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    layer_norm: bool = False  # before each ReLU, without gain or bias
    repeated: int = 0  # so many of the last inputs enter the second layer too

    @property
    def layers(self) -> list[tuple[int, int]]:
        return [(a + self.repeated * (i == 1), b) for i, (a, b) in enumerate(pairwise(self.sizes))]

    def initial(self, trunks: int, heads: int, rng: np.random.Generator, device: str) -> list[Tensor]:
        """Trunks [trunks, size], uniform within ±1/√fan-in, and heads [heads, size] near zero."""
        *trunk, head = sizes = [(inputs + 1) * outputs for inputs, outputs in self.layers]
        bound = np.repeat([inputs**-0.5 for inputs, _ in self.layers], sizes)[:-head]
        drawn = (
            rng.uniform(-bound, bound, (trunks, sum(trunk))),
            rng.uniform(-_HEAD_BOUND, _HEAD_BOUND, (heads, head)),
        )
        return [torch.tensor(values, dtype=torch.float32, device=device) for values in drawn]

    def split(self, buffers: list[Tensor]) -> list[tuple[Tensor, Tensor]]:
        """Views of [trunks, heads] as each layer's weight [rows, in, out] and bias [rows, 1, out]."""
        trunk, head = buffers
        parts = [*trunk.split_with_sizes([(inputs + 1) * outputs for inputs, outputs in self.layers[:-1]], 1), head]
        stacked = [part.view(len(part), -1, outputs) for part, (_, outputs) in zip(parts, self.layers, strict=True)]
        return [(layer[:, :-1], layer[:, -1:]) for layer in stacked]


class MLP:
    """Runs a population with one batched product a layer. Consecutive heads may share a trunk."""

    def __init__(self, shape: Shape, buffers: list[Tensor]) -> None:
        self.shape, self.buffers = shape, buffers
        self.gradients = [torch.zeros_like(buffer) for buffer in buffers]
        self.layers = shape.split(buffers)
        self._trunks, self._heads = map(len, buffers)
        self._transposed = [weight.mT for weight, _ in self.layers]
        self._layer_gradients = shape.split(self.gradients)
        # A gain of 1 and a bias of 0 change nothing, but torch has a faster kernel for them.
        self._plain = [(buffers[0].new_ones(width), buffers[0].new_zeros(width)) for width in shape.sizes[1:-1]]
        self._inputs: list[Tensor] = []
        self._norms: list[tuple[Tensor, Tensor, Tensor]] = []

    def forward(self, x: Tensor) -> Tensor:
        """Outputs [heads, n, out] for inputs [heads, n, in]. Remembers what a backward pass needs."""
        x = self._grouped(x, self._trunks)
        inputs = self._inputs = [x]
        self._norms = []
        for i, (weight, bias) in enumerate(self.layers[:-1]):
            x = product(x, weight, bias)
            if self.shape.layer_norm:
                normal, mean, scale = torch.native_layer_norm(x, x.shape[-1:], *self._plain[i], LAYER_NORM_EPSILON)
                self._norms.append((x, mean, scale))
                x = normal
            x.relu_()
            if i == 0 and self.shape.repeated:
                x = torch.cat([x, inputs[0][..., -self.shape.repeated :]], dim=2)
            inputs.append(x)
        weight, bias = self.layers[-1]
        return product(self._grouped(x, self._heads), weight, bias)

    def backward(self, slope: Tensor, inputs: int = 0) -> Tensor | None:
        """Fill `gradients`, given the loss's slope at the last `forward`'s outputs. Gives that at the last `inputs`."""
        for i in reversed(range(len(self.layers))):
            weight_gradient, bias_gradient = self._layer_gradients[i]
            product(self._grouped(self._inputs[i], slope.shape[0]).mT, slope, out=weight_gradient)
            torch.sum(slope, dim=1, keepdim=True, out=bias_gradient)
            if i:
                slope, _ = self._through_layer(i, slope)
        return product(slope, self._transposed[0][..., -inputs:]) if inputs else None

    def input_slope(self, slope: Tensor, count: int) -> Tensor:
        """The loss's slope at the last `count` inputs, given its slope at the last `forward`'s outputs."""
        for i in reversed(range(1, len(self.layers))):
            slope, repeated = self._through_layer(i, slope)
        direct = product(slope, self._transposed[0][..., -count:])
        return self._grouped(direct if repeated is None else direct.add_(repeated), self._heads)

    def follow(self, online: MLP, tau: float) -> None:
        """θ′ ← θ′ + τ (θ − θ′)."""
        torch._foreach_lerp_(self.buffers, online.buffers, tau)

    def _through_layer(self, i: int, slope: Tensor) -> tuple[Tensor, Tensor | None]:
        """From the slope at layer i's output to those at layer i − 1's output and at any repeated inputs."""
        weight, x, repeated = self._transposed[i], self._inputs[i], None
        slope = self._grouped(slope * weight if slope.shape[2] == 1 else product(slope, weight), self._trunks)
        if i == 1 and (count := self.shape.repeated):
            slope, repeated, x = slope[..., :-count], slope[..., -count:], x[..., :-count]
        slope = _relu_backward(slope, x, 0)
        if self.shape.layer_norm:
            before, mean, scale = self._norms[i - 1]
            wanted = (True, False, False)
            slope = _layer_norm_backward(slope, before, before.shape[-1:], mean, scale, None, None, wanted)[0]
        return slope, repeated

    def _grouped(self, x: Tensor, groups: int) -> Tensor:
        return x if self._trunks == self._heads else x.reshape(groups, -1, x.shape[2])
