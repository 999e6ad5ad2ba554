"""MLPs in training: their weights, their target copies and their optimiser."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from echelon.core.arrays import Array
from echelon.learners.models.mlp import MLP, MLPShape
from echelon.learners.models.tensors import to_array
from echelon.learners.torch_kernels import fused_adam, lerp_each
from echelon.policies.mlp import Arrays


class TrainableMLP:
    """A group of MLPs (`online`), with their `target` copies and the state of Adam.

    The buffers' rows go by twin, and then by member. They are trained in place, so two groups that are given the same
    trunk buffer share it, while each has a target and an Adam of its own.
    """

    def __init__(self, shape: MLPShape, buffers: list[Tensor], twins: int = 1) -> None:
        self.online = MLP(shape, buffers)
        self.target = MLP(shape, [buffer.clone() for buffer in buffers])
        self.twins = twins
        self._adam_means = [torch.zeros_like(buffer) for buffer in buffers]
        self._adam_squares = [torch.zeros_like(buffer) for buffer in buffers]
        self._adam_steps = buffers[0].new_zeros(())

    @staticmethod
    def single(shape: MLPShape, rng: np.random.Generator, device: str) -> TrainableMLP:
        """Makes a group of one."""
        return TrainableMLP(shape, shape.initial_buffers(1, 1, rng, device))

    def adam_step(self, grad: Tensor, lr: float, last_inputs: int = 0) -> Tensor | None:
        """Does one step of Adam, given the loss's gradient at the outputs of the last `online.forward`.

        Returns the gradient at so many of the `last_inputs`, as `MLP.backward` does.
        """
        input_grad = self.online.backward(grad, last_inputs)
        self._adam_steps += 1
        fused_adam(self.online.buffers, self.online.grads, self._adam_means, self._adam_squares, self._adam_steps, lr)
        return input_grad

    def update_target(self, tau: float) -> None:
        """Does a Polyak update: θ′ ← θ′ + τ (θ − θ′)."""
        lerp_each(self.target.buffers, self.online.buffers, tau)

    def publish(self) -> Arrays:
        """Returns the online weights, as `NumpyMLP` takes them."""
        arrays: dict[str, Array] = {}
        for layer, (weight, bias) in enumerate(self.online.layers):
            arrays[f"w{layer}"] = to_array(weight)
            arrays[f"b{layer}"] = to_array(bias)
        if self.online.shape.layer_norm:
            arrays["layer_norm"] = np.ones(1, bool)
        return arrays

    def tensors(self) -> dict[str, Tensor]:
        """Returns the whole state, not copied, by its keys in a checkpoint."""
        buffers = {
            "online": self.online.buffers,
            "target": self.target.buffers,
            "mean": self._adam_means,
            "square": self._adam_squares,
        }
        tensors = {}
        for kind, (trunk, head) in buffers.items():
            tensors[f"{kind}.trunk"] = trunk
            tensors[f"{kind}.head"] = head
        tensors["steps"] = self._adam_steps
        return tensors


class TrainableParts:
    """Gives `state` and `restore` to a model or an algorithm whose whole state is in named `TrainableMLP`s."""

    parts: dict[str, TrainableMLP]

    def state(self) -> Arrays:
        return {key: to_array(tensor) for key, tensor in self._tensors().items()}

    def restore(self, state: Arrays) -> None:
        for key, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[key]))

    def _tensors(self) -> dict[str, Tensor]:
        return {f"{name}.{key}": tensor for name, part in self.parts.items() for key, tensor in part.tensors().items()}


def loss_and_grad(loss_of: Callable[[Tensor], Tensor], outputs: Tensor) -> tuple[Tensor, Tensor]:
    """Returns a loss of a network's outputs, and its gradient at those outputs, which autograd finds."""
    outputs = outputs.detach().requires_grad_()
    loss = loss_of(outputs)
    (grad,) = torch.autograd.grad(loss, outputs)
    return loss.detach(), grad
