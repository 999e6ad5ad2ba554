"""What TD3 and SAC have in common: twin critics, and an actor that is updated less often."""

from abc import abstractmethod

import torch
from torch import Tensor

from echelon.learners.algorithms.off_policy import Batch, OffPolicy, td_loss
from echelon.learners.models.part import Part


class ActorCritic(OffPolicy):
    """An algorithm with the parts `actor` and `critics`. A subclass gives the critics' target and the actor's loss."""

    actor: Part
    critics: Part

    @abstractmethod
    def critic_target(self, batch: Batch) -> Tensor:
        """Returns the values [n] that both critics learn. It is called without gradients."""

    @abstractmethod
    def actor_loss(self, batch: Batch) -> Tensor:
        """Returns the loss that the actor minimises."""

    @abstractmethod
    def delayed_step(self, batch: Batch) -> None:
        """Updates the actor and the targets, once in every `policy_delay` steps."""

    def add_critics(self) -> Part:
        """Adds twin critics, each of which takes the inputs and an action, side by side."""
        settings = self.settings
        action_size = self.outputs + sum(self.network.action_padding)
        return self.add_model(
            "critics",
            self.inputs + action_size,
            1,
            settings.critic_lr,
            target=True,
            twins=2,
            layer_norm=settings.layer_norm,
            skip_inputs=action_size if settings.action_in_second_layer else 0,
        )

    def q(self, inputs: Tensor, action: Tensor, target: bool = False) -> Tensor:
        """Returns the values [2, n] of both critics, or with `target` of their target networks."""
        if any(self.network.action_padding):
            action = torch.nn.functional.pad(action, self.network.action_padding)
        critics = self.critics.target if target else self.critics
        return critics(torch.cat([inputs, action], dim=-1)).squeeze(-1)

    def critic_loss(self, batch: Batch) -> Tensor:
        """Returns the sum of both critics' TD losses."""
        with torch.no_grad():
            target = self.critic_target(batch)
        errors = self.q(batch.inputs, batch.action) - target
        loss = td_loss(errors, self.settings.loss)
        self.log("loss", loss)
        self.log("value", target)
        return len(errors) * loss

    def step(self, batch: Batch) -> None:
        settings = self.settings
        lr_share = settings.algorithm.lr_share(self.update_number * settings.steps_per_update)
        self.actor.lr_share = self.critics.lr_share = lr_share
        self.minimise(self.critic_loss, batch, self.critics)
        if (self.update_number + 1) % settings.policy_delay == 0:
            self.delayed_step(batch)
