"""Double DQN (van Hasselt et al., 2016)."""

import torch
from torch import Tensor, nn

from echelon.learners.algorithms.off_policy import Batch, OffPolicy, td_loss
from echelon.learners.settings import DQNSettings


def double_q_target(reward: Tensor, discount: Tensor, online_values: Tensor, target_values: Tensor) -> Tensor:
    """Returns y = r + discount · Q′(s′, argmax Q(s′, ·)) [n], for the next state's values [n, choices]."""
    best = online_values.argmax(dim=1, keepdim=True)
    return reward + discount * target_values.gather(1, best).squeeze(1)


class DoubleDQN(OffPolicy):
    """Double DQN. Subclass it to change `critic_loss` or `critic_target`.

    Its one part, `q`, gives a value for each choice. A transition's action is the number of the choice, as [n, 1].
    """

    settings_class = DQNSettings

    def build(self) -> None:
        settings = self.settings
        self.q = self.add_model(
            "q", self.inputs, self.outputs, settings.critic_lr, target=True, layer_norm=settings.layer_norm
        )

    @property
    def published_module(self) -> nn.Module:
        """The module of `q`, whatever other parts a subclass adds."""
        return self.q.module

    def critic_target(self, batch: Batch) -> Tensor:
        """Returns the values [n] that the chosen actions learn. It is called without gradients."""
        online_values = self.q(batch.next_inputs)
        target_values = self.q.target(batch.next_inputs)
        return double_q_target(batch.reward, batch.discount, online_values, target_values)

    def critic_loss(self, batch: Batch) -> Tensor:
        """Returns the TD loss."""
        with torch.no_grad():
            target = self.critic_target(batch)
        value = self.q(batch.inputs).gather(1, batch.action.long()).squeeze(1)
        loss = td_loss(value - target, self.settings.loss)
        self.log("loss", loss)
        self.log("value", target)
        return loss

    def step(self, batch: Batch) -> None:
        self.q.lr_share = self.settings.algorithm.lr_share(self.update_number * self.settings.steps_per_update)
        self.minimise(self.critic_loss, batch, self.q)
        self.q.update_target(self.settings.tau)
