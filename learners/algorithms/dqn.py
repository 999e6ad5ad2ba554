"""Double DQN (van Hasselt et al., 2016)."""

from __future__ import annotations

import torch
from torch import Tensor

from echelon.learners.algorithms.off_policy import OffPolicy, td_loss_grad
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.trainable import TrainableMLP
from echelon.policies.mlp import Arrays


def double_q_target(reward: Tensor, discount: Tensor, online_values: Tensor, target_values: Tensor) -> Tensor:
    """Returns y = r + discount · Q′(s′, argmax Q(s′, ·)), for the next state's values [..., choices]."""
    best = online_values.argmax(-1, keepdim=True)
    return torch.addcmul(reward, discount, target_values.gather(-1, best))


class DoubleDQN(OffPolicy):
    """Learns a value for each of a few choices. A transition's action is the number of the choice, as [n, 1]."""

    def __init__(self, spec: AgentSpec) -> None:
        super().__init__(spec)
        self._settings = spec.settings.algorithm
        model = spec.settings.model
        shape = MLPShape((spec.inputs, *model.hidden, spec.outputs), model.layer_norm)
        self.q = TrainableMLP(shape, shape.initial_buffers(spec.members, spec.members, spec.rng, spec.device))
        self.parts = {"q": self.q}

    def publish(self) -> Arrays:
        return self.q.publish()

    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        inputs, action, reward, discount, next_inputs = batch
        choice = action.long()

        next_online_values = self.q.online.forward(next_inputs)
        next_target_values = self.q.target.forward(next_inputs)
        target = double_q_target(reward, discount, next_online_values, next_target_values)

        values = self.q.online.forward(inputs)
        error = values.gather(2, choice).sub_(target)
        grad = torch.zeros_like(values).scatter_(2, choice, td_loss_grad(error, self._settings.loss))
        self.q.adam_step(grad, self._settings.critic_lr)
        self.q.update_target(self._settings.tau)
        return error, target
