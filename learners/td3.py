"""TD3 (Fujimoto et al., 2018) for a population of agents."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..policies.mlp import Arrays
from .mlp import MLP, Shape
from .network import Network, Setup, Transitions
from .settings import TD3Settings
from .trained import Trained, loss_slope, split_batches, value_metrics


def td_target(reward: Tensor, discount: Tensor, twin_values: Tensor) -> Tensor:
    """y = r + discount · min(Q₁′, Q₂′), for twin values [2, ...]."""
    return torch.addcmul(reward, discount, twin_values.amin(dim=0))


class TD3:
    """Each member has an actor and twin critics. The critics' rows are all first twins, then all second twins."""

    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, TD3Settings)
        s = self._settings = network.settings
        self._members, self._device, self._padding = network.members, setup.device, network.action_padding
        inputs, actions = network.view.sizes
        self._slots = actions + sum(self._padding)
        trunks = 1 if network.trunk else network.members

        def trained(role: str, shape: Shape, copies: int, rate: float) -> Trained:
            buffers = shape.initial(copies * trunks, copies * network.members, setup.rng, setup.device)
            shared = setup.shared.setdefault((network.trunk, role), {}) if network.trunk else {}
            return Trained(shape, buffers, rate, shared)

        critic = Shape((inputs + self._slots, *s.hidden, 1), s.layer_norm, self._slots * s.action_in_second_layer)
        self.actor = trained("actor", Shape((inputs, *s.hidden, actions)), 1, s.actor_lr)
        self.critics = trained("critics", critic, 2, s.critic_lr)
        self._first_critic = MLP(critic, [buffer.chunk(2)[0] for buffer in self.critics.online.buffers])

    @torch.inference_mode()
    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        s, actor, critics = self._settings, self.actor, self.critics
        noise = s.target_noise * rng.standard_normal(batches.action.shape, np.float32)
        noise = noise.clip(-s.target_noise_clip, s.target_noise_clip)
        columns = [split_batches(column, self._members, s.batch, self._device) for column in (*batches, noise)]
        errors, targets = [], []
        for update, batch in enumerate(zip(*columns, strict=True), first_update):
            inputs, action, reward, discount, next_inputs, smoothing = batch
            next_action = actor.target.forward(next_inputs).tanh_().add_(smoothing).clamp_(-1, 1)
            target = td_target(reward, discount, self._twins(critics.target, next_inputs, next_action))
            error = self._twins(critics.online, inputs, action).sub_(target)
            critics.descend(loss_slope(error, s.loss).flatten(0, 1))
            if (update + 1) % s.policy_delay == 0:
                self._improve_actor(inputs)
                actor.target.follow(actor.online, s.tau)
                critics.target.follow(critics.online, s.tau)
            errors.append(error)
            targets.append(target)
        return value_metrics(errors, targets, s.loss)

    def _improve_actor(self, inputs: Tensor) -> None:
        """One step down mean(−Q₁(s, tanh u)) + penalty · mean(u²), where u is the actor's output."""
        u = self.actor.online.forward(inputs)
        action = u.tanh()
        value = self._first_critic.forward(self._pair(inputs, action))
        slope = self._first_critic.input_slope(value.fill_(-1 / self._settings.batch), self._slots)
        slope = torch.ops.aten.tanh_backward.default(slope.narrow(2, self._padding[0], u.shape[2]), action)
        self.actor.descend(slope.add_(u, alpha=2 * self._settings.saturation_penalty / (u.shape[1] * u.shape[2])))

    def _twins(self, critics: MLP, inputs: Tensor, action: Tensor) -> Tensor:
        """Both critics' values [2, members, batch, 1]."""
        pairs = self._pair(inputs, action).expand(2, -1, -1, -1).flatten(0, 1)
        return critics.forward(pairs).view(2, self._members, -1, 1)

    def _pair(self, inputs: Tensor, action: Tensor) -> Tensor:
        if any(self._padding):
            action = torch.nn.functional.pad(action, self._padding)
        return torch.cat([inputs, action], dim=2)

    def publish(self) -> Arrays:
        return self.actor.publish()

    def state(self) -> Arrays:
        return self.actor.state("actor") | self.critics.state("critics")

    def restore(self, state: Arrays) -> None:
        self.actor.restore("actor", state)
        self.critics.restore("critics", state)
