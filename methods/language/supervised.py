"""Learning from demonstrations: the instruction generator, and the controller's warm start."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from echelon.learners.models.mlp import Shape
from echelon.learners.models.trainable import Parts, TrainableMLP, tensors
from echelon.learners.network import Network, Setup
from echelon.methods.language.controller import TrainedController, value_and_slope
from echelon.methods.language.policies import VALUE
from echelon.methods.language.settings import GeneratorSettings, SupervisedSettings
from echelon.methods.language.views import Examples
from echelon.policies.mlp import Arrays

_UNCHOSEN = -1e4  # the score of an object that is not there


class _Supervised(Parts):
    """Cross-entropy, at a rate that falls to zero. If its network shares another's weights, it stores none."""

    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, SupervisedSettings)
        self._settings, self._device, self.parts = network.settings, setup.device, {}

    def update(self, batches: Examples, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        s, labels = self._settings, torch.tensor(batches.label, dtype=torch.int64, device=self._device)
        columns = (torch.split(column, s.batch) for column in (labels, *tensors(batches.inputs, self._device)))
        losses = [
            self._step(s.lr * (1 - update / s.updates), *batch)
            for update, batch in enumerate(zip(*columns, strict=True), first_update)
        ]
        return {"loss": torch.stack(losses).mean().item()}

    def _step(self, rate: float, label: Tensor, *inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def publish(self) -> Arrays:
        return super().publish() if self.parts else {}


class GeneratorTraining(_Supervised):
    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, GeneratorSettings)
        super().__init__(network, setup)
        if network.trunk not in setup.shared:
            shape = Shape((network.view.sizes[0], *network.settings.hidden, 1))
            setup.shared[network.trunk] = self.parts["scorer"] = TrainableMLP.alone(shape, setup.rng, setup.device)
        self._scorer: TrainableMLP = setup.shared[network.trunk]

    def _step(self, rate: float, label: Tensor, *inputs: Tensor) -> Tensor:
        candidates, present = inputs
        scores = self._scorer.online.forward(candidates.flatten(0, 1)[None]).view_as(present)
        loss, slope = value_and_slope(partial(cross_entropy, target=label), scores.masked_fill(present == 0, _UNCHOSEN))
        self._scorer.descend(slope.reshape(1, -1, 1), rate)
        return loss


class Imitation(_Supervised):
    def __init__(self, network: Network, setup: Setup) -> None:
        super().__init__(network, setup)
        self._controller: TrainedController = setup.shared[network.trunk]

    def _step(self, rate: float, label: Tensor, *inputs: Tensor) -> Tensor:
        return self._controller.descend(inputs, lambda outputs: cross_entropy(outputs[:, :VALUE], label), rate)
