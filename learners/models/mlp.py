"""Groups of small MLPs in flat buffers, with the backward pass written out.

Networks this small spend their time on the overhead of each operation, and autograd doubles it. With flat
buffers, an optimiser step or a target update is a single operation.

A group has two buffers: `[trunks, heads]`. A row of the first holds one network's hidden layers, and a row of the
second one network's output layer. If there are fewer trunks than heads, consecutive heads share a trunk.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from echelon.learners.models.matmul import batched_matmul
from echelon.learners.torch_kernels import layer_norm, layer_norm_backward, relu_backward
from echelon.policies.mlp import LAYER_NORM_EPSILON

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


class MLP:
    """A group of MLPs of one shape, which run with one batched matrix multiplication for each layer."""

    def __init__(self, shape: MLPShape, buffers: list[Tensor]) -> None:
        self.shape = shape
        self.buffers = buffers
        self.grads = [torch.zeros_like(buffer) for buffer in buffers]
        self.layers = shape.split(buffers)
        self._layer_grads = shape.split(self.grads)
        self._transposed = [weight.mT for weight, _ in self.layers]
        trunk, head = buffers
        self._trunks = len(trunk)
        self._heads = len(head)
        # A gain of 1 and a bias of 0 change nothing, but torch has a faster kernel for them.
        self._gain_and_bias = [(trunk.new_ones(width), trunk.new_zeros(width)) for width in shape.sizes[1:-1]]
        # What the last `forward` saved for a backward pass, by layer.
        self._layer_inputs: list[Tensor] = []
        self._norms: list[tuple[Tensor, Tensor, Tensor]] = []  # a layer norm's input, mean and scale

    def forward(self, inputs: Tensor) -> Tensor:
        """Returns outputs [heads, n, out] for inputs [heads, n, in], and saves what a backward pass needs."""
        x = inputs = self._regroup(inputs, self._trunks)
        self._layer_inputs = [x]
        self._norms = []
        for layer, (weight, bias) in enumerate(self.layers[:-1]):
            x = batched_matmul(x, weight, bias)
            if self.shape.layer_norm:
                normalised, mean, scale = layer_norm(x, *self._gain_and_bias[layer], LAYER_NORM_EPSILON)
                self._norms.append((x, mean, scale))
                x = normalised
            x.relu_()
            if layer == 0 and self.shape.skip_inputs:
                x = torch.cat([x, inputs[..., -self.shape.skip_inputs :]], dim=2)
            self._layer_inputs.append(x)
        weight, bias = self.layers[-1]
        return batched_matmul(self._regroup(x, self._heads), weight, bias)

    def backward(self, grad: Tensor, last_inputs: int = 0) -> Tensor | None:
        """Fills `grads`, given the loss's gradient at the last `forward`'s outputs.

        Returns its gradient at so many of the `last_inputs`, if any are asked for. They must not be skip inputs.
        """
        for layer in reversed(range(len(self.layers))):
            weight_grad, bias_grad = self._layer_grads[layer]
            inputs = self._regroup(self._layer_inputs[layer], grad.shape[0])
            batched_matmul(inputs.mT, grad, out=weight_grad)
            torch.sum(grad, dim=1, keepdim=True, out=bias_grad)
            if layer > 0:
                grad, _ = self._back_through(layer, grad)
        if not last_inputs:
            return None
        return batched_matmul(grad, self._transposed[0][..., -last_inputs:])

    def input_grad(self, grad: Tensor, last_inputs: int) -> Tensor:
        """Returns the loss's gradient at so many of the `last_inputs`, given that at the last `forward`'s outputs.

        It leaves `grads` as they are.
        """
        for layer in reversed(range(1, len(self.layers))):
            grad, skip_grad = self._back_through(layer, grad)
        grad = batched_matmul(grad, self._transposed[0][..., -last_inputs:])
        if skip_grad is not None:
            grad.add_(skip_grad)
        return self._regroup(grad, self._heads)

    def _back_through(self, layer: int, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        """Takes the gradient at a linear layer's output to that at the previous one's, and at any skip inputs."""
        weight = self._transposed[layer]
        # With a single output, the matrix multiplication is an outer product, which broadcasting does faster.
        grad = grad * weight if grad.shape[2] == 1 else batched_matmul(grad, weight)
        grad = self._regroup(grad, self._trunks)
        activations = self._layer_inputs[layer]
        skip_grad = None
        if layer == 1 and self.shape.skip_inputs:
            width = self.shape.sizes[1]
            skip_grad = grad[..., width:]
            grad = grad[..., :width]
            activations = activations[..., :width]
        grad = relu_backward(grad, activations)
        if self.shape.layer_norm:
            grad = layer_norm_backward(grad, *self._norms[layer - 1])
        return grad, skip_grad

    def _regroup(self, x: Tensor, groups: int) -> Tensor:
        """Returns x as [groups, rows, width]. A shared trunk takes the rows of all its heads as one batch."""
        return x if self._trunks == self._heads else x.reshape(groups, -1, x.shape[2])
