"""TD3 (Fujimoto et al., 2018) for a population of agents."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from echelon.core.arrays import Array
from echelon.learners.algorithms.off_policy import OffPolicy
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.interfaces import Transitions
from echelon.learners.models.mlp import MLP, Shape
from echelon.learners.models.trainable import TrainableMLP, loss_slope
from echelon.learners.settings import RoleSettings, TD3Settings

_REFINING = 0.2


def td_target(reward: Tensor, discount: Tensor, twin_values: Tensor, pessimism: float = 1) -> Tensor:
    """y = r + discount · (p min(Q₁′, Q₂′) + (1 − p) mean(Q₁′, Q₂′)), for twin values [2, ...] and pessimism p."""
    value = twin_values.amin(dim=0)
    if pessimism < 1:
        value.lerp_(twin_values.mean(dim=0), 1 - pessimism)
    return torch.addcmul(reward, discount, value)


class TD3(OffPolicy):
    """Each member has an actor and twin critics. The critics' rows are all first twins, then all second twins."""

    def __init__(self, spec: AgentSpec) -> None:
        role = spec.settings
        assert isinstance(role, RoleSettings) and isinstance(role.algorithm, TD3Settings)
        super().__init__(spec)
        s = self._settings = role.algorithm
        self._steps_per_update = role.steps_per_update
        self._padding = spec.action_padding
        inputs, actions = spec.inputs, spec.outputs
        self._slots = actions + sum(self._padding)
        trunks = spec.trunks

        def trained(role: str, shape: Shape, copies: int, rate: float) -> TrainableMLP:
            buffers = shape.initial(copies * trunks, copies * self._members, spec.rng, spec.device)
            shared = spec.shared_trunks.setdefault(role, {})
            return TrainableMLP(shape, buffers, rate, shared, copies)

        critic = Shape(
            (inputs + self._slots, *role.model.hidden, 1), role.model.layer_norm, self._slots * s.action_in_second_layer
        )
        self.actor = trained("actor", Shape((inputs, *role.model.hidden, actions)), 1, s.actor_lr)
        self.critics = trained("critics", critic, 2, s.critic_lr)
        self.parts = {"actor": self.actor, "critics": self.critics}
        self._first_critic = MLP(critic, [buffer.chunk(2)[0] for buffer in self.critics.online.buffers])

    def columns(self, batches: Transitions, rng: np.random.Generator) -> list[Array]:
        s = self._settings
        noise = s.target_noise * rng.standard_normal(batches.action.shape, np.float32)
        return [*batches, noise.clip(-s.target_noise_clip, s.target_noise_clip)]

    def phase(self, update: int) -> tuple[float, bool]:
        """The share of the learning rates that is used, and whether the actor learns too."""
        s = self._settings
        return _REFINING if 0 < s.refine_after <= update * self._steps_per_update else 1, (
            update + 1
        ) % s.policy_delay == 0

    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        s, actor, critics = self._settings, self.actor, self.critics
        inputs, action, reward, discount, next_inputs, smoothing = batch
        next_action = actor.target.forward(next_inputs).tanh_().add_(smoothing).clamp_(-1, 1)
        target = td_target(reward, discount, self._twins(critics.target, next_inputs, next_action), s.pessimism)
        error = self._twins(critics.online, inputs, action).sub_(target)
        pace, actors_turn = self.phase(update)
        critics.descend(loss_slope(error, s.loss).flatten(0, 1), pace)
        if actors_turn:
            self._improve_actor(inputs, pace)
            actor.target.follow(actor.online, s.tau)
            critics.target.follow(critics.online, s.tau)
        return error, target

    def _improve_actor(self, inputs: Tensor, pace: float) -> None:
        """One step down mean(−Q₁(s, tanh u)) + penalty · mean(u²), where u is the actor's output."""
        u = self.actor.online.forward(inputs)
        action = u.tanh()
        value = self._first_critic.forward(self._pair(inputs, action))
        slope = self._first_critic.input_slope(value.fill_(-1 / self._batch), self._slots)
        slope = torch.ops.aten.tanh_backward.default(slope.narrow(2, self._padding[0], u.shape[2]), action)
        self.actor.descend(slope.add_(u, alpha=2 * self._settings.saturation_penalty / (u.shape[1] * u.shape[2])), pace)

    def _twins(self, critics: MLP, inputs: Tensor, action: Tensor) -> Tensor:
        """Both critics' values [2, members, batch, 1]."""
        pairs = self._pair(inputs, action).expand(2, -1, -1, -1).flatten(0, 1)
        return critics.forward(pairs).view(2, self._members, -1, 1)

    def _pair(self, inputs: Tensor, action: Tensor) -> Tensor:
        if any(self._padding):
            action = torch.nn.functional.pad(action, self._padding)
        return torch.cat([inputs, action], dim=2)
