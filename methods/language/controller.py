"""The controller's network in training: attention over the objects, and then an MLP."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.trainable import TrainableMLP, TrainableParts, loss_and_grad
from echelon.methods.language.policies import ATTENTION, NAMES, OUTPUTS, SHARPNESS, VALUE
from echelon.methods.language.views import SceneSizes
from echelon.policies.mlp import Arrays


class TrainableController(TrainableParts):
    """The model that PPO and imitation train. Its inputs are a `Scene`. `policies.Controller` runs it in NumPy."""

    actions = VALUE  # the moves' logits are the outputs before the value

    def __init__(self, sizes: SceneSizes, hidden: Sequence[int], rng: np.random.Generator, device: str) -> None:
        self._object_features = sizes.object_features
        self._attention = TrainableMLP.single(MLPShape((sizes.query, sizes.objects)), rng, device)
        self._mlp = TrainableMLP.single(MLPShape((sizes.own + sizes.object_features, *hidden, OUTPUTS)), rng, device)
        self.parts = {"layers": self._mlp, "attention": self._attention}
        # A word starts out drawn to the object of that name. From an even start, some seeds lock on to a wrong one.
        weight, _ = self._attention.online.layers[0]
        weight[0, NAMES, range(sizes.objects)] = 1

    def outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """Returns the outputs [n, OUTPUTS] for n scenes."""
        outputs, _ = self._forward(*inputs)
        return outputs

    def adam_step(self, inputs: Sequence[Tensor], loss_of: Callable[[Tensor], Tensor], lr: float) -> Tensor:
        """Does one step of Adam on a loss of the outputs, and returns that loss."""
        query, objects, own = inputs
        outputs, shares = self._forward(query, objects, own)
        loss, output_grad = loss_and_grad(loss_of, outputs)
        attended_grad = self._mlp.adam_step(output_grad[None], lr, last_inputs=self._object_features)
        assert attended_grad is not None
        share_grad = (objects * attended_grad[0, :, None]).sum(dim=2)
        self._attention.adam_step(SHARPNESS * _softmax_backward(share_grad, shares)[None], lr)
        return loss

    def publish(self) -> Arrays:
        attention = {ATTENTION + name: array for name, array in self._attention.publish().items()}
        return {**self._mlp.publish(), **attention}

    def _forward(self, query: Tensor, objects: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the outputs, and each object's share of the attention [n, objects]."""
        logits = SHARPNESS * self._attention.online.forward(query[None])[0]
        shares = logits.softmax(dim=1)
        attended = (shares[:, :, None] * objects).sum(dim=1)
        outputs = self._mlp.online.forward(torch.cat([own, attended], dim=1)[None])[0]
        return outputs, shares


def _softmax_backward(grad: Tensor, shares: Tensor) -> Tensor:
    """Returns the gradient at a softmax's logits, p g − p Σ p g, given the gradient g at its shares p [n, k]."""
    weighted = grad * shares
    return weighted - shares * weighted.sum(dim=1, keepdim=True)
