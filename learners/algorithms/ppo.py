"""PPO (Schulman et al., 2017), for discrete actions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from echelon.core.arrays import Array
from echelon.learners.algorithms.ppo_settings import PPOSettings
from echelon.learners.interfaces import Rollout, Round
from echelon.learners.models.tensors import to_tensors
from echelon.policies.mlp import Arrays

_FORWARD_ROWS = 2048  # in one forward pass, which then stays in the CPU's cache
_ADVANTAGE_EPSILON = 1e-8  # for a round whose advantages are all the same


def generalised_advantages(td_errors: Array, remaining: Array, decay: float) -> Array:
    """Returns Aₜ = δₜ + decay · Aₜ₊₁ within each episode: GAE (Schulman et al., 2016), with a decay of γλ.

    The n rows are in the order of play, and `remaining` [n] counts the steps left in the episode, that row's included.
    """
    advantages = td_errors.astype(np.float64)
    order = np.argsort(remaining, kind="stable")
    group_ends = np.cumsum(np.bincount(remaining))
    # All episodes go back from their ends at once. A last step, which has 1 remaining, has nothing to add.
    for steps_left in range(2, len(group_ends)):
        rows = order[group_ends[steps_left - 1] : group_ends[steps_left]]
        advantages[rows] += decay * advantages[rows + 1]
    return advantages


def clipped_loss(log_ratio: Tensor, advantage: Tensor, clip: float) -> Tensor:
    """Returns −mean(min(ρA, clip(ρ, 1 ± ε) A)), where ρ is an action's probability now over that when it was played."""
    ratio = log_ratio.exp()
    return -torch.minimum(ratio * advantage, ratio.clamp(1 - clip, 1 + clip) * advantage).mean()


class ActorCritic(Protocol):
    """The model that PPO trains.

    A row of its outputs has a logit for each of the `actions`, then the value, and then, if the rollouts have an
    `auxiliary_label`, the logit that predicts it.
    """

    actions: int

    def outputs(self, inputs: Sequence[Tensor]) -> Tensor:
        """Returns outputs [n, size] for inputs that are each [n, ...]."""

    def adam_step(self, inputs: Sequence[Tensor], loss_of: Callable[[Tensor], Tensor], lr: float) -> Tensor:
        """Does one step of Adam on a loss of the outputs, and returns that loss."""

    def publish(self) -> Arrays: ...

    def state(self) -> Arrays: ...

    def restore(self, state: Arrays) -> None: ...


class Targets(NamedTuple):
    """What the loss needs of n steps. It is worked out once for each round, before the first update."""

    action: Tensor  # [n, 1]
    log_prob: Tensor  # [n], of that action
    advantage: Tensor  # [n], standardised over the round
    returns: Tensor  # [n]
    auxiliary_label: Tensor | None  # [n]

    def select(self, rows: Tensor) -> Targets:
        return Targets._make(None if column is None else column.index_select(0, rows) for column in self)


class PPO:
    """Trains a model on each round's `Rollout`, with the clipped objective and a learning rate that falls."""

    def __init__(self, model: ActorCritic, settings: PPOSettings, steps_per_update: float, device: str) -> None:
        self.model = model
        self._settings = settings
        self._steps_per_update = steps_per_update
        self._device = device

    def update(self, batches: Round, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        rollout: Rollout = batches.rows
        inputs = to_tensors(rollout.inputs, self._device)
        targets = self.targets(rollout, inputs)
        losses = []
        for update, rows in enumerate(torch.tensor(batches.minibatches, device=self._device), first_update):
            minibatch = [column.index_select(0, rows) for column in inputs]
            loss_of = partial(self._loss, targets.select(rows))
            losses.append(self.model.adam_step(minibatch, loss_of, self._lr(update)))
        return {"loss": torch.stack(losses).mean().item(), "value": targets.returns.mean().item()}

    def targets(self, rollout: Rollout, inputs: Sequence[Tensor]) -> Targets:
        """Returns the rollout's targets under the model as it is now. `inputs` are the rollout's, as tensors."""
        settings = self._settings
        steps = len(rollout.action)
        chunks = zip(*(torch.split(column, _FORWARD_ROWS) for column in inputs), strict=True)
        outputs = torch.cat([self.model.outputs(chunk) for chunk in chunks])

        values, final_values = np.split(outputs[:, self.model.actions].cpu().numpy(), [steps])
        next_values = np.roll(values, -1)
        next_values[rollout.remaining == 1] = final_values
        td_errors = rollout.reward + settings.gamma * rollout.discount * next_values - values
        advantages = generalised_advantages(td_errors, rollout.remaining, settings.gamma * settings.gae_lambda)
        standardised = (advantages - advantages.mean()) / (advantages.std() + _ADVANTAGE_EPSILON)
        advantage, returns = to_tensors([standardised, advantages + values], self._device)

        action = torch.tensor(rollout.action[:, None], dtype=torch.int64, device=self._device)
        log_prob = outputs[:steps, : self.model.actions].log_softmax(dim=1).gather(1, action)[:, 0]
        label = None
        if rollout.auxiliary_label is not None:
            (label,) = to_tensors([rollout.auxiliary_label], self._device)
        return Targets(action, log_prob, advantage, returns, label)

    def _loss(self, targets: Targets, outputs: Tensor) -> Tensor:
        settings = self._settings
        actions = self.model.actions
        log_probs = outputs[:, :actions].T.contiguous().log_softmax(dim=0)  # [actions, n]
        log_ratio = log_probs.gather(0, targets.action.T)[0] - targets.log_prob

        policy_loss = clipped_loss(log_ratio, targets.advantage, settings.clip)
        entropy_loss = settings.entropy * (log_probs.exp() * log_probs).sum() / len(outputs)
        value_loss = settings.value_weight * (outputs[:, actions] - targets.returns).square().mean()
        loss = policy_loss + entropy_loss + value_loss
        if targets.auxiliary_label is None:
            return loss
        return loss + binary_cross_entropy_with_logits(outputs[:, actions + 1], targets.auxiliary_label)

    def _lr(self, update: int) -> float:
        progress = update * self._steps_per_update / self._settings.anneal_steps
        return self._settings.lr * max(self._settings.final_lr_share, 1 - progress)

    def publish(self) -> Arrays:
        return self.model.publish()

    def state(self) -> Arrays:
        return self.model.state()

    def restore(self, state: Arrays) -> None:
        self.model.restore(state)
