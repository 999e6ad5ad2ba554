"""Double DQN (van Hasselt et al., 2016). A transition's action is the number of the choice, as [n, 1]."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..policies.mlp import Arrays
from .mlp import Shape
from .network import Network, Setup, Transitions
from .settings import ValueSettings
from .trained import Trained, loss_slope, split_batches, value_metrics


def double_target(reward: Tensor, discount: Tensor, online_values: Tensor, target_values: Tensor) -> Tensor:
    """y = r + discount · Q′(s′, argmax Q(s′, ·)), for values [..., choices]."""
    return torch.addcmul(reward, discount, target_values.gather(-1, online_values.argmax(-1, keepdim=True)))


class DoubleDQN:
    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, ValueSettings)
        s = self._settings = network.settings
        self._members, self._device = network.members, setup.device
        inputs, choices = network.view.sizes
        shape = Shape((inputs, *s.hidden, choices), s.layer_norm)
        self.q = Trained(shape, shape.initial(self._members, self._members, setup.rng, setup.device), s.critic_lr, {})

    @torch.inference_mode()
    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        s, q = self._settings, self.q
        columns = [split_batches(column, self._members, s.batch, self._device) for column in batches]
        errors, targets = [], []
        for inputs, action, reward, discount, next_inputs in zip(*columns, strict=True):
            target = double_target(reward, discount, q.online.forward(next_inputs), q.target.forward(next_inputs))
            values, choice = q.online.forward(inputs), action.long()
            error = values.gather(2, choice).sub_(target)
            q.descend(torch.zeros_like(values).scatter_(2, choice, loss_slope(error, s.loss)))
            q.target.follow(q.online, s.tau)
            errors.append(error)
            targets.append(target)
        return value_metrics(errors, targets, s.loss)

    def publish(self) -> Arrays:
        return self.q.publish()

    def state(self) -> Arrays:
        return self.q.state("q")

    def restore(self, state: Arrays) -> None:
        self.q.restore("q", state)
