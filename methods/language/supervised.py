"""Learning from demonstrations: the instruction generator, and the controller's warm start."""

from abc import abstractmethod
from typing import Any

from torch import Tensor
from torch.nn.functional import cross_entropy

from echelon.learners.algorithms.base import TorchAlgorithm
from echelon.learners.models.part import Part
from echelon.methods.language.controller import ControllerPPO
from echelon.methods.language.policies import VALUE

_ABSENT_SCORE = -1e4  # of an object that is not there


class _Supervised(TorchAlgorithm):
    """Minimises a cross-entropy on `Examples`, at a learning rate that falls to zero.

    One that trains another network's parts has none of its own, and so stores and publishes nothing.
    """

    trained: list[Part]

    @abstractmethod
    def logits(self, inputs: list[Tensor]) -> Tensor:
        """Returns the logits [n, choices]."""

    def loss(self, batch: Any) -> Tensor:
        return cross_entropy(self.logits(batch.inputs), batch.label)

    def step(self, batch: Any) -> None:
        for part in self.trained:
            part.lr = self.settings.lr * (1 - self.update_number / self.settings.updates)
        self.minimise(self.loss, batch, *self.trained)


class GeneratorTraining(_Supervised):
    """Trains the generator to give the highest score to the object that the demonstrated instruction names.

    The first network with a `trunk` owns the weights. Another with the same trunk trains them further.
    """

    def build(self) -> None:
        shared = self.setup.shared
        if self.network.trunk not in shared:
            shared[self.network.trunk] = self.add_model("scorer", self.inputs, 1, self.settings.lr)
        self.scorer: Part = shared[self.network.trunk]
        self.trained = [self.scorer]

    def logits(self, inputs: list[Tensor]) -> Tensor:
        candidates, present = inputs  # [n, objects, features] and [n, objects]
        scores = self.scorer(candidates.flatten(0, 1)).view_as(present)
        return scores.masked_fill(~present, _ABSENT_SCORE)


class Imitation(_Supervised):
    """Behaviour cloning: trains the controller that has the same `trunk` to make the demonstrated moves."""

    def build(self) -> None:
        self.controller: ControllerPPO = self.setup.shared[self.network.trunk]
        self.trained = list(self.controller.parts.values())

    def logits(self, inputs: list[Tensor]) -> Tensor:
        return self.controller.network_outputs(inputs)[:, :VALUE]
