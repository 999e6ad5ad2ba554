"""The controller's network in training: attention over the objects, then ordinary layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from echelon.learners.models.mlp import Shape
from echelon.learners.models.trainable import Parts, TrainableMLP
from echelon.learners.network import Setup
from echelon.methods.language.policies import ATTENTION, NAMES, OUTPUTS, SHARPNESS
from echelon.policies.mlp import Arrays


class TrainedController(Parts):
    def __init__(self, sizes: Sequence[int], hidden: Sequence[int], setup: Setup) -> None:
        query, objects, self._features, own = sizes
        self._attention = TrainableMLP.alone(Shape((query, objects)), setup.rng, setup.device)
        # A word starts out drawn to the object of that name. From an even start, some seeds lock on to a wrong one.
        self._attention.online.layers[0][0][0, NAMES, range(objects)] = 1
        self._layers = TrainableMLP.alone(Shape((own + self._features, *hidden, OUTPUTS)), setup.rng, setup.device)
        self.parts = {"layers": self._layers, "attention": self._attention}

    def outputs(self, query: Tensor, objects: Tensor, own: Tensor) -> Tensor:
        """[n, OUTPUTS], as `policies.rooms.Controller` gives them."""
        self._shares = (SHARPNESS * self._attention.online.forward(query[None])[0]).softmax(dim=1)
        attended = (self._shares[:, :, None] * objects).sum(dim=1)
        return self._layers.online.forward(torch.cat([own, attended], dim=1)[None])[0]

    def descend(self, scene: Sequence[Tensor], loss: Callable[[Tensor], Tensor], rate: float) -> Tensor:
        """One step down a loss of the outputs, which is returned."""
        value, slope = value_and_slope(loss, self.outputs(*scene))
        attended = self._layers.descend(slope[None], rate, inputs=self._features)
        assert attended is not None
        shares = (scene[1] * attended[0, :, None]).sum(dim=2) * self._shares
        self._attention.descend(SHARPNESS * (shares - self._shares * shares.sum(dim=1, keepdim=True))[None], rate)
        return value

    def publish(self) -> Arrays:
        return {**self._layers.publish(), **{ATTENTION + name: a for name, a in self._attention.publish().items()}}


def value_and_slope(loss: Callable[[Tensor], Tensor], outputs: Tensor) -> tuple[Tensor, Tensor]:
    value = loss(outputs := outputs.detach().requires_grad_())
    return value.detach(), torch.autograd.grad(value, outputs)[0]
