"""Double DQN (van Hasselt et al., 2016). A transition's action is the number of the choice, as [n, 1]."""

from __future__ import annotations

import torch
from torch import Tensor

from echelon.learners.algorithms.off_policy import OffPolicy
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.models.mlp import Shape
from echelon.learners.models.trainable import TrainableMLP, loss_slope
from echelon.learners.settings import RoleSettings


def double_target(reward: Tensor, discount: Tensor, online_values: Tensor, target_values: Tensor) -> Tensor:
    """y = r + discount · Q′(s′, argmax Q(s′, ·)), for values [..., choices]."""
    return torch.addcmul(reward, discount, target_values.gather(-1, online_values.argmax(-1, keepdim=True)))


class DoubleDQN(OffPolicy):
    def __init__(self, spec: AgentSpec) -> None:
        role = spec.settings
        assert isinstance(role, RoleSettings)
        super().__init__(spec)
        s = self._settings = role.algorithm
        inputs, choices = spec.inputs, spec.outputs
        shape = Shape((inputs, *role.model.hidden, choices), role.model.layer_norm)
        self.q = TrainableMLP(
            shape, shape.initial(self._members, self._members, spec.rng, spec.device), s.critic_lr, {}
        )
        self.parts = {"q": self.q}

    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        s, q = self._settings, self.q
        inputs, action, reward, discount, next_inputs = batch
        target = double_target(reward, discount, q.online.forward(next_inputs), q.target.forward(next_inputs))
        values, choice = q.online.forward(inputs), action.long()
        error = values.gather(2, choice).sub_(target)
        q.descend(torch.zeros_like(values).scatter_(2, choice, loss_slope(error, s.loss)))
        q.target.follow(q.online, s.tau)
        return error, target
