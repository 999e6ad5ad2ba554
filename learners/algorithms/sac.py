"""SAC, with a learned temperature (Haarnoja et al., 2018)."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from echelon.learners.algorithms.actor_critic import ActorCritic
from echelon.learners.algorithms.off_policy import Batch, twin_value
from echelon.learners.models.modules import Scalar
from echelon.learners.settings import SACSettings
from echelon.policies.mlp import Arrays
from echelon.policies.model import GAUSSIAN, log_std


def squashed_gaussian(mean: Tensor, log_sigma: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """Returns the action tanh(μ + σε) [n, d] and its log-density [n], for standard normal noise ε."""
    unsquashed = mean + log_sigma.exp() * noise
    gaussian = -(noise.square() + math.log(2 * math.pi)) / 2 - log_sigma
    log_tanh_grad = 2 * (math.log(2) - unsquashed - softplus(-2 * unsquashed))  # log(1 − tanh²), without its rounding
    return unsquashed.tanh(), (gaussian - log_tanh_grad).sum(dim=-1)


class SAC(ActorCritic):
    """Soft actor-critic. Subclass it to change `actor_loss`, `critic_loss`, `critic_target` or `temperature_loss`.

    Its parts are `actor`, whose outputs are the means and then the log σ of a Gaussian before its tanh, the twin
    `critics`, whose values `q` returns, and `log_temperature`.
    """

    settings_class = SACSettings

    def build(self) -> None:
        settings = self.settings
        self.actor = self.add_model("actor", self.inputs, 2 * self.outputs, settings.actor_lr)
        self.critics = self.add_critics()
        log_temperature = Scalar(math.log(settings.initial_temperature), self.members)
        self.log_temperature = self.add_module("log_temperature", log_temperature, settings.temperature_lr)

    def sample(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Draws actions [n, d] from the policy, and returns them with their log-densities [n]."""
        mean, spread = self.actor(inputs).chunk(2, dim=-1)
        return squashed_gaussian(mean, log_std(spread), self.normal_like(mean))

    def soft_value(self, inputs: Tensor, target: bool = False) -> Tensor:
        """Returns min Q(s, a) − α log π(a | s) [n], for one action a drawn from the policy."""
        action, log_prob = self.sample(inputs)
        value = twin_value(self.q(inputs, action, target), self.settings.pessimism)
        return value - self.log_temperature(inputs).exp() * log_prob

    def critic_target(self, batch: Batch) -> Tensor:
        return batch.reward + batch.discount * self.soft_value(batch.next_inputs, target=True)

    def actor_loss(self, batch: Batch) -> Tensor:
        return -self.soft_value(batch.inputs).mean()

    def temperature_loss(self, batch: Batch) -> Tensor:
        """Returns a loss that lowers the temperature while the entropy is above its target, and else raises it."""
        with torch.no_grad():
            _, log_prob = self.sample(batch.inputs)
        entropy = -log_prob / self.outputs
        log_temperature = self.log_temperature(batch.inputs)
        self.log("entropy", entropy)
        self.log("temperature", log_temperature.exp())
        return (log_temperature * (entropy - self.settings.target_entropy)).mean()

    def delayed_step(self, batch: Batch) -> None:
        self.minimise(self.actor_loss, batch, self.actor)
        self.minimise(self.temperature_loss, batch, self.log_temperature)
        self.critics.update_target(self.settings.tau)

    def publish(self) -> Arrays:
        return {**super().publish(), GAUSSIAN: np.ones(1, bool)}
