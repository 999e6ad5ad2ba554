"""PPO (Schulman et al., 2017), for the rooms' controller."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from echelon.core.arrays import Array
from echelon.learners.interfaces import Round
from echelon.learners.models.trainable import tensors
from echelon.learners.network import Network, Setup
from echelon.methods.language.controller import TrainedController
from echelon.methods.language.policies import END, VALUE
from echelon.methods.language.settings import PPOSettings
from echelon.methods.language.views import Rollout, Rollouts

_CHUNK = 2048  # rows in one forward pass, which then stays in the CPU's cache


def advantages(errors: Array, remaining: Array, decay: float) -> Array:
    """Aₜ = δₜ + decay · Aₜ₊₁ within an episode, for rows in order, each with the steps that remain from it."""
    result, order = np.append(errors, 0), np.argsort(remaining, kind="stable")
    for rows in np.split(order, np.cumsum(np.bincount(remaining))[1:-1])[1:]:
        result[rows] += decay * result[rows + 1]
    return result[:-1]


def clipped_loss(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """−mean(min(ρA, clip(ρ, 1 ± ε) A))."""
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class PPO(TrainedController):
    def __init__(self, network: Network, setup: Setup) -> None:
        assert isinstance(network.settings, PPOSettings) and isinstance(network.view, Rollouts)
        self._settings, self._view, self._device = network.settings, network.view, setup.device
        super().__init__(network.view.scene_sizes, network.settings.hidden, setup)
        setup.shared[network.trunk] = self

    def update(self, batches: Round, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        s, rollout = self._settings, batches.rows
        scene = tensors(rollout.scene, self._device)
        columns = self._targets(rollout, scene)
        losses = []
        for update, rows in enumerate(torch.tensor(batches.minibatches, device=self._device), first_update):
            rate = s.lr * max(s.final_lr_share, 1 - update * s.steps_per_update / s.anneal_steps)
            loss = partial(self._loss, *(column.index_select(0, rows) for column in columns))
            losses.append(self.descend([part.index_select(0, rows) for part in scene], loss, rate))
        return {"loss": torch.stack(losses).mean().item(), "value": columns[3].mean().item()}

    def _targets(self, rollout: Rollout, scene: list[Tensor]) -> list[Tensor]:
        """Each step's move, log-probability, advantage and return, and whether the instruction is fulfilled."""
        s, n = self._settings, len(rollout.move)
        outputs = torch.cat(
            [self.outputs(*parts) for parts in zip(*(torch.split(t, _CHUNK) for t in scene), strict=True)]
        )
        values, last_values = np.split(outputs[:, VALUE].cpu().numpy(), [n])
        following = np.roll(values, -1)
        following[rollout.remaining == 1] = last_values
        errors = rollout.reward + s.gamma * rollout.discount * following - values
        advantage = advantages(errors, rollout.remaining, s.gamma * s.gae_lambda)
        standard = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
        move = torch.tensor(rollout.move[:, None], dtype=torch.int64, device=self._device)
        log_chance = outputs[:n, :VALUE].log_softmax(dim=1).gather(1, move)[:, 0]
        return [move, log_chance, *tensors([standard, advantage + values, rollout.fulfilled], self._device)]

    def _loss(
        self, move: Tensor, before: Tensor, advantage: Tensor, target: Tensor, fulfilled: Tensor, outputs: Tensor
    ) -> Tensor:
        s, log_chances = self._settings, outputs[:, :VALUE].T.contiguous().log_softmax(dim=0)
        loss = clipped_loss(log_chances.gather(0, move.T)[0] - before, advantage, s.clip)
        loss = loss + s.entropy * (log_chances.exp() * log_chances).sum() / len(move)
        loss = loss + s.value_weight * (outputs[:, VALUE] - target).square().mean()
        return loss + binary_cross_entropy_with_logits(outputs[:, END], fulfilled) if self._view.learns_end else loss
