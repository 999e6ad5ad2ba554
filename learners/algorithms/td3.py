"""TD3 (Fujimoto et al., 2018)."""

from torch import Tensor

from echelon.learners.algorithms.actor_critic import ActorCritic
from echelon.learners.algorithms.off_policy import Batch, td_target
from echelon.learners.settings import TD3Settings


class TD3(ActorCritic):
    """Twin delayed DDPG. Subclass it to change `actor_loss`, `critic_loss` or `critic_target`.

    Its parts are `actor`, whose outputs' tanh is the action, and the twin `critics`, whose values `q` returns.
    """

    settings_class = TD3Settings

    def build(self) -> None:
        self.actor = self.add_model("actor", self.inputs, self.outputs, self.settings.actor_lr, target=True)
        self.critics = self.add_critics()

    def critic_target(self, batch: Batch) -> Tensor:
        """Returns r + discount · min Q′(s′, π′(s′) + ε), where ε is clipped Gaussian noise."""
        settings = self.settings
        noise = settings.target_noise * self.normal_like(batch.action)
        noise = noise.clamp(-settings.target_noise_clip, settings.target_noise_clip)
        next_action = (self.actor.target(batch.next_inputs).tanh() + noise).clamp(-1, 1)
        next_values = self.q(batch.next_inputs, next_action, target=True)
        return td_target(batch.reward, batch.discount, next_values, settings.pessimism)

    def actor_loss(self, batch: Batch) -> Tensor:
        """Returns −mean Q₁(s, tanh u) + saturation_penalty · mean u², for the actor's outputs u."""
        outputs = self.actor(batch.inputs)
        value = self.q(batch.inputs, outputs.tanh())[0]
        return -value.mean() + self.settings.saturation_penalty * outputs.square().mean()

    def delayed_step(self, batch: Batch) -> None:
        self.minimise(self.actor_loss, batch, self.actor)
        self.actor.update_target(self.settings.tau)
        self.critics.update_target(self.settings.tau)
