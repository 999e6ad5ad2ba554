"""Learning from demonstrations: the instruction generator, and the controller's warm start."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.tensors import to_tensors
from echelon.learners.models.trainable import TrainableMLP, TrainableParts, loss_and_grad
from echelon.learners.network import Network, Setup
from echelon.methods.language.controller import TrainableController
from echelon.methods.language.settings import GeneratorSettings, SupervisedSettings
from echelon.methods.language.views import Examples
from echelon.policies.mlp import Arrays

_ABSENT_SCORE = -1e4  # of an object that is not there


class _Supervised(TrainableParts, ABC):
    """Minimises a cross-entropy, at a learning rate that falls to zero.

    One that trains another network's weights has no `parts`, and so stores and publishes nothing.
    """

    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, SupervisedSettings)
        self._settings = network.settings
        self._device = setup.device
        self.parts = {}

    def update(self, batches: Examples, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        settings = self._settings
        labels = torch.tensor(batches.label, dtype=torch.int64, device=self._device)
        columns = [labels, *to_tensors(batches.inputs, self._device)]
        by_update = zip(*(torch.split(column, settings.batch) for column in columns), strict=True)
        losses = []
        for update, (label, *inputs) in enumerate(by_update, first_update):
            lr = settings.lr * (1 - update / settings.updates)
            losses.append(self._step(inputs, label, lr))
        return {"loss": torch.stack(losses).mean().item()}

    def publish(self) -> Arrays:
        return {}

    @abstractmethod
    def _step(self, inputs: Sequence[Tensor], label: Tensor, lr: float) -> Tensor:
        """Does one step of Adam on a batch, and returns its loss."""


class GeneratorTraining(_Supervised):
    """Trains the generator to give the highest score to the object that the demonstrated instruction names.

    The first network with a `trunk` owns the weights. Another with the same trunk trains them further.
    """

    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, GeneratorSettings)
        super().__init__(network, setup)
        if network.trunk not in setup.shared:
            features, _ = network.view.sizes
            shape = MLPShape((features, *network.settings.hidden, 1))
            self.parts["scorer"] = TrainableMLP.single(shape, setup.rng, setup.device)
            setup.shared[network.trunk] = self.parts["scorer"]
        self._scorer: TrainableMLP = setup.shared[network.trunk]

    def publish(self) -> Arrays:
        return self._scorer.publish() if self.parts else {}

    def _step(self, inputs: Sequence[Tensor], label: Tensor, lr: float) -> Tensor:
        candidates, present = inputs  # [n, objects, features] and [n, objects]
        scores = self._scorer.online.forward(candidates.flatten(0, 1)[None]).view_as(present)
        scores = scores.masked_fill(present == 0, _ABSENT_SCORE)
        loss, grad = loss_and_grad(partial(cross_entropy, target=label), scores)
        self._scorer.adam_step(grad.reshape(1, -1, 1), lr)
        return loss


class Imitation(_Supervised):
    """Behaviour cloning: trains the controller that has the same `trunk` to make the demonstrated moves."""

    def __init__(self, network: Network, setup: Setup) -> None:
        super().__init__(network, setup)
        self._controller: TrainableController = setup.shared[network.trunk]

    def _step(self, inputs: Sequence[Tensor], label: Tensor, lr: float) -> Tensor:
        def loss_of(outputs: Tensor) -> Tensor:
            return cross_entropy(outputs[:, : self._controller.actions], label)

        return self._controller.adam_step(inputs, loss_of, lr)
