"""What the algorithms that learn from `Transitions` have in common."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from echelon.core.errors import InputError
from echelon.learners.algorithms.base import TorchAlgorithm
from echelon.learners.algorithms.normalised import Normaliser
from echelon.learners.interfaces import Transitions
from echelon.learners.spec import NetworkSpec, Setup
from echelon.policies.mlp import Arrays


class Batch(NamedTuple):
    """The `Transitions` of one update, as tensors."""

    inputs: Tensor  # [n, inputs]
    action: Tensor  # [n, actions] within ±1, or the number of a choice [n, 1]
    reward: Tensor  # [n]
    discount: Tensor  # [n]
    next_inputs: Tensor  # [n, inputs]


def td_loss(error: Tensor, loss: str) -> Tensor:
    """Returns the mean over TD errors e of e² / 2, or for "huber" of |e| − 1/2 where |e| > 1."""
    if loss == "huber":
        return huber_loss(error, torch.zeros_like(error))
    return error.square().mean() / 2


def twin_value(twin_values: Tensor, pessimism: float = 1) -> Tensor:
    """Returns p min(Q₁, Q₂) + (1 − p) mean(Q₁, Q₂), for twin values [2, ...].

    Clipped double Q-learning (Fujimoto et al., 2018) has a pessimism p of 1.
    """
    least = twin_values.amin(dim=0)
    return least.lerp(twin_values.mean(dim=0), 1 - pessimism) if pessimism < 1 else least


def td_target(reward: Tensor, discount: Tensor, twin_values: Tensor, pessimism: float = 1) -> Tensor:
    """Returns y = r + discount · `twin_value`, for the twin values [2, ...] of the next state."""
    return torch.addcmul(reward, discount, twin_value(twin_values, pessimism))


class OffPolicy(TorchAlgorithm):
    """A `TorchAlgorithm` whose batches are `Transitions`, such as TD3, SAC and double DQN.

    With the setting `normalise`, its batches have standardised inputs and scaled rewards, and whoever runs the
    published network standardises the inputs in the same way.
    """

    settings_class: ClassVar[type] = object  # what the `algorithm` part of the network's settings must be

    def __init__(self, network: NetworkSpec, setup: Setup) -> None:
        self._check_settings(getattr(network.settings, "algorithm", None))
        super().__init__(network, setup)
        normalises = getattr(self.settings, "normalise", False)
        self._normaliser = Normaliser(self.inputs, self.settings.reward_scale) if normalises else None

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        if self._normaliser:
            batches = self._normaliser.normalise(batches)
        return super().update(batches, first_update, rng)

    def publish(self) -> Arrays:
        return {**super().publish(), **(self._normaliser.publish() if self._normaliser else {})}

    def state(self) -> Arrays:
        return {**super().state(), **(self._normaliser.state() if self._normaliser else {})}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        if self._normaliser:
            self._normaliser.restore(state)

    def _check_settings(self, given: Any) -> None:
        if isinstance(given, self.settings_class):
            return
        choice = getattr(self.settings_class, "choice", None)
        cure = f"; set its network's algorithm={choice}" if choice and hasattr(given, "choice") else ""
        raise InputError(
            f"{type(self).__name__} needs {self.settings_class.__name__}, and was given {type(given).__name__}{cure}"
        )
