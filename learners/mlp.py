"""Populations of small networks in one flat buffer, with the backward pass written out.

Networks this small spend their time on the overhead of each operation, and autograd doubles it. With one
buffer, an optimiser step or a target update is a single operation.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

_LAYER_NORM_EPSILON = 1e-5
_LAST_LAYER_BOUND = 0.003
_relu_backward = torch.ops.aten.threshold_backward.default
_layer_norm_backward = torch.ops.aten.native_layer_norm_backward.default


@dataclass(frozen=True)
class Shape:
    """Linear layers with ReLUs between them."""

    sizes: tuple[int, ...]  # inputs, hidden layers, outputs
    layer_norm: bool = False  # before each ReLU, without gain or bias
    repeated: int = 0  # so many of the last inputs enter the second layer too

    @property
    def layers(self) -> list[tuple[int, int]]:
        return [(a + self.repeated * (i == 1), b) for i, (a, b) in enumerate(pairwise(self.sizes))]

    def initial(self, members: int, rng: np.random.Generator) -> Tensor:
        """Parameters [members, size], uniform within ±1/√fan-in; the last layer starts near zero."""
        bounds = [inputs**-0.5 for inputs, _ in self.layers[:-1]] + [_LAST_LAYER_BOUND]
        bound = np.repeat(bounds, [(inputs + 1) * outputs for inputs, outputs in self.layers])
        return torch.from_numpy(rng.uniform(-bound, bound, (members, len(bound)))).float()

    def split(self, flat: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Views of [members, size] as each layer's weight [members, in, out] and bias [members, 1, out]."""
        parts = flat.split([(inputs + 1) * outputs for inputs, outputs in self.layers], dim=1)
        stacked = [part.unflatten(1, (-1, outputs)) for part, (_, outputs) in zip(parts, self.layers, strict=True)]
        return [(layer[:, :-1], layer[:, -1:]) for layer in stacked]


class MLP:
    """Runs the networks whose parameters are the rows of `flat`, all in one batched product a layer."""

    def __init__(self, shape: Shape, flat: Tensor) -> None:
        self.shape, self.flat = shape, flat
        self.gradient = torch.zeros_like(flat)
        self.layers = shape.split(flat)
        self._transposed = [weight.mT for weight, _ in self.layers]
        self._gradients = shape.split(self.gradient)
        self._inputs: list[Tensor] = []
        self._norms: list[tuple[Tensor, Tensor, Tensor]] = []

    def forward(self, x: Tensor) -> Tensor:
        """Outputs [members, n, out] for inputs [members, n, in]. Remembers what `backward` needs."""
        inputs, norms = self._inputs, self._norms = [x], []
        for i, (weight, bias) in enumerate(self.layers[:-1]):
            x = torch.baddbmm(bias, x, weight)
            if self.shape.layer_norm:
                normal, mean, scale = torch.native_layer_norm(x, x.shape[-1:], None, None, _LAYER_NORM_EPSILON)
                norms.append((x, mean, scale))
                x = normal
            x.relu_()
            if i == 0 and self.shape.repeated:
                x = torch.cat([x, inputs[0][..., -self.shape.repeated :]], dim=2)
            inputs.append(x)
        weight, bias = self.layers[-1]
        return torch.baddbmm(bias, x, weight)

    def backward(self, slope: Tensor) -> None:
        """Fill `gradient`, given the loss's slope at the last `forward`'s outputs."""
        for i in reversed(range(len(self.layers))):
            weight_gradient, bias_gradient = self._gradients[i]
            weight_gradient.copy_(torch.bmm(self._inputs[i].mT, slope))
            torch.sum(slope, dim=1, keepdim=True, out=bias_gradient)
            if i:
                slope, _ = self._through_layer(i, slope)

    def input_slope(self, slope: Tensor, count: int) -> Tensor:
        """The loss's slope at the last `count` inputs, given its slope at the last `forward`'s outputs."""
        for i in reversed(range(1, len(self.layers))):
            slope, repeated = self._through_layer(i, slope)
        direct = torch.bmm(slope, self._transposed[0][..., -count:])
        return direct if repeated is None else direct.add_(repeated)

    def _through_layer(self, i: int, slope: Tensor) -> tuple[Tensor, Tensor | None]:
        """From the slope at layer i's output to those at layer i − 1's output and at any repeated inputs."""
        weight, x, repeated = self._transposed[i], self._inputs[i], None
        slope = slope * weight if slope.shape[2] == 1 else torch.bmm(slope, weight)
        if i == 1 and (count := self.shape.repeated):
            slope, repeated, x = slope[..., :-count], slope[..., -count:], x[..., :-count]
        slope = _relu_backward(slope, x, 0)
        if self.shape.layer_norm:
            before, mean, scale = self._norms[i - 1]
            wanted = (True, False, False)
            slope = _layer_norm_backward(slope, before, before.shape[-1:], mean, scale, None, None, wanted)[0]
        return slope, repeated


class Adam:
    """`torch.optim.Adam`'s fused kernel on one buffer, without the optimiser's overhead."""

    def __init__(self, network: MLP, rate: float) -> None:
        self._network, self._rate = network, rate
        self.mean, self.square = torch.zeros_like(network.flat), torch.zeros_like(network.flat)
        self.steps = network.flat.new_zeros(())

    def step(self) -> None:
        self.steps += 1
        torch._fused_adam_(
            [self._network.flat], [self._network.gradient], [self.mean], [self.square], [], [self.steps],
            lr=self._rate, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip
