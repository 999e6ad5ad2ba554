"""TD3 (Fujimoto et al., 2018) for a population of independent agents."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from ..envs.task import Array
from ..policies.mlp import Arrays
from .mlp import MLP, Adam, Shape
from .network import Transitions
from .settings import TD3Settings


def td_target(reward: Tensor, discount: Tensor, twin_values: Tensor) -> Tensor:
    """y = r + discount · min(Q₁′, Q₂′), for twin values [2, ...]."""
    return torch.addcmul(reward, discount, torch.minimum(twin_values[0], twin_values[1]))


class TD3:
    """Each member has an actor and twin critics. The critics' rows are all the first twins, then all the second."""

    def __init__(
        self, settings: TD3Settings, inputs: int, actions: int, members: int, rng: np.random.Generator, device: str
    ) -> None:
        self._settings, self._members, self._device = settings, members, device
        actor = Shape((inputs, *settings.hidden, actions))
        repeated = actions * settings.action_in_second_layer
        critic = Shape((inputs + actions, *settings.hidden, 1), settings.layer_norm, repeated)
        self.actor = MLP(actor, actor.initial(members, rng).to(device))
        self.critics = MLP(critic, critic.initial(2 * members, rng).to(device))
        self._first_critic = MLP(critic, self.critics.flat[:members])
        self.target_actor = MLP(actor, self.actor.flat.clone())
        self.target_critics = MLP(critic, self.critics.flat.clone())
        self._actor_adam = Adam(self.actor, settings.actor_lr)
        self._critic_adam = Adam(self.critics, settings.critic_lr)

    @torch.inference_mode()
    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        """One update for each batch, in order. `batches` is [updates × members × batch, ...]."""
        s = self._settings
        noise = (s.target_noise * rng.standard_normal(batches.action.shape, np.float32)).clip(
            -s.target_noise_clip, s.target_noise_clip
        )
        pairs = np.concatenate([batches.inputs, batches.action], axis=1)
        columns = (batches.inputs, pairs, batches.reward, batches.discount, batches.next_inputs, noise)
        errors, targets = [], []
        for update, batch in enumerate(zip(*map(self._batches, columns), strict=True), first_update):
            inputs, pair, reward, discount, next_inputs, smoothing = batch
            next_action = self.target_actor.forward(next_inputs).tanh_().add_(smoothing).clamp_(-1, 1)
            next_values = self._twins(self.target_critics, torch.cat([next_inputs, next_action], dim=2))
            target = td_target(reward, discount, next_values)
            error = self._twins(self.critics, pair).sub_(target)
            self.critics.backward(error.clamp(-1, 1).div_(s.batch).flatten(0, 1))  # the slope of Huber's loss
            self._critic_adam.step()
            if (update + 1) % s.policy_delay == 0:
                self._improve_actor(inputs)
                self.target_actor.flat.lerp_(self.actor.flat, s.tau)
                self.target_critics.flat.lerp_(self.critics.flat, s.tau)
            errors.append(error)
            targets.append(target)
        error = torch.stack(errors)
        loss = torch.nn.functional.huber_loss(error, torch.zeros_like(error))
        return {"critic_loss": loss.item(), "value": torch.stack(targets).mean().item()}

    def _improve_actor(self, inputs: Tensor) -> None:
        """One step down mean(−Q₁(s, tanh u)) + penalty · mean(u²), where u is the actor's output."""
        u = self.actor.forward(inputs)
        action = u.tanh()
        value = self._first_critic.forward(torch.cat([inputs, action], dim=2))
        slope = self._first_critic.input_slope(value.fill_(-1 / self._settings.batch), action.shape[2])
        slope = torch.ops.aten.tanh_backward.default(slope, action)
        self.actor.backward(slope.add_(u, alpha=2 * self._settings.saturation_penalty / u[0].numel()))
        self._actor_adam.step()

    def _twins(self, critics: MLP, pairs: Tensor) -> Tensor:
        """Both critics' values [2, members, batch, 1] of pairs [members, batch, inputs + actions]."""
        return critics.forward(pairs.expand(2, -1, -1, -1).flatten(0, 1)).unflatten(0, (2, -1))

    def _batches(self, column: Array) -> tuple[Tensor, ...]:
        # A copy, since BLAS rounds by alignment and only torch's own memory is always aligned alike.
        tensor = torch.tensor(column, dtype=torch.float32, device=self._device)
        return tensor.view(-1, self._members, self._settings.batch, tensor[0].numel()).unbind()

    def publish(self) -> Arrays:
        layers = enumerate(self.actor.layers)
        return {f"{kind}{i}": _copy(part) for i, layer in layers for kind, part in zip("wb", layer, strict=True)}

    def state(self) -> Arrays:
        return {name: _copy(tensor) for name, tensor in self._tensors().items()}

    def restore(self, state: Arrays) -> None:
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(state[name]))

    def _tensors(self) -> dict[str, Tensor]:
        tensors = {name: getattr(self, name).flat for name in ("actor", "critics", "target_actor", "target_critics")}
        for name, adam in (("actor", self._actor_adam), ("critics", self._critic_adam)):
            tensors |= {f"{name}_adam_{part}": getattr(adam, part) for part in ("mean", "square", "steps")}
        return tensors


def _copy(tensor: Tensor) -> Array:
    return tensor.cpu().numpy().copy()
