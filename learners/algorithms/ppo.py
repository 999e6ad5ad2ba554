"""PPO (Schulman et al., 2017), for discrete or continuous actions."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from echelon.core.arrays import Array
from echelon.learners.algorithms.base import TorchAlgorithm
from echelon.learners.interfaces import Rollout, Round
from echelon.learners.models.running import RunningMoments
from echelon.learners.models.tensors import as_tensors, map_leaves, to_array
from echelon.policies.mlp import Arrays
from echelon.policies.stochastic import LOG_STD

_FORWARD_ROWS = 2048  # in one forward pass, which then stays in the CPU's cache
_ADVANTAGE_EPSILON = 1e-8  # for a round whose advantages are all the same
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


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


class Categorical:
    """A policy over discrete actions in n states, from logits [n, actions]."""

    def __init__(self, logits: Tensor) -> None:
        self._log_probs = logits.T.contiguous().log_softmax(dim=0)  # torch is slow along a short last axis

    def log_prob(self, action: Tensor) -> Tensor:
        """Returns the log-probabilities [n] of actions [n]."""
        return self._log_probs.gather(0, action[None])[0]

    def entropy(self) -> Tensor:
        """Returns the entropy in each state [n]."""
        return -(self._log_probs.exp() * self._log_probs).sum(dim=0)


class Gaussian(NamedTuple):
    """A policy over continuous actions in n states."""

    mean: Tensor  # [n, size]
    log_std: Tensor  # [size]

    def log_prob(self, action: Tensor) -> Tensor:
        """Returns the log-densities [n] of actions [n, size]."""
        deviations = (action - self.mean) / self.log_std.exp()
        return -(deviations.square() / 2 + self.log_std + _LOG_ROOT_TWO_PI).sum(dim=1)

    def entropy(self) -> Tensor:
        """Returns the entropy in each state [n]."""
        return (self.log_std + _LOG_ROOT_TWO_PI + 0.5).sum().expand(len(self.mean))


class Prediction(NamedTuple):
    """What the networks say of n states."""

    policy: Categorical | Gaussian
    value: Tensor  # [n], in the units of `PPOBatch.returns`
    auxiliary: Tensor | None = None  # [n], the logit of `PPOBatch.auxiliary_label`


class PPOBatch(NamedTuple):
    """What the loss needs of n steps. It is worked out once for each round, before the first update."""

    inputs: Sequence[Tensor]  # each [n, ...]
    action: Tensor  # [n] numbers, or [n, size]
    log_prob: Tensor  # [n], of that action when it was played
    advantage: Tensor  # [n], standardised over the round
    returns: Tensor  # [n], standardised if the setting `normalise` is on
    auxiliary_label: Tensor | None  # [n]


class PPO(TorchAlgorithm):
    """PPO with the clipped objective, on a view that gives a `Rollout`, such as `TaskRollouts`.

    Its parts are `actor` and `critic`. A subclass adds a term by overriding `loss`, or one of the three losses that
    it sums. For another arrangement of networks, such as a shared trunk, it overrides `build_networks` and `predict`.
    """

    def build(self) -> None:
        self.build_networks()
        self._trained = list(self.parts.values())
        self._normalises = getattr(self.settings, "normalise", False)
        if self._normalises:
            self._input_moments = RunningMoments(self.inputs, spares_binary=True)
            self._return_moments = RunningMoments(1)
            self.add_module("input_moments", self._input_moments, lr=0)
            self.add_module("return_moments", self._return_moments, lr=0)

    def build_networks(self) -> None:
        """Makes the parts that `loss` trains."""
        lr = self.settings.lr
        self.actor = self.add_model("actor", self.inputs, self.outputs, lr)
        self.critic = self.add_model("critic", self.inputs, 1, lr)
        if getattr(self.network.view, "continuous", False):
            log_std = torch.full((self.outputs,), math.log(self.settings.initial_std))
            self.add_module(LOG_STD, nn.ParameterList([log_std]), lr)

    def predict(self, inputs: Sequence[Tensor]) -> Prediction:
        """Returns the policy and the value in n states."""
        (states,) = inputs
        outputs = self.actor(states)
        policy = Categorical(outputs) if self._log_std is None else Gaussian(outputs, self._log_std)
        return Prediction(policy, self.critic(states)[:, 0])

    def policy_loss(self, batch: PPOBatch, prediction: Prediction) -> Tensor:
        """Returns minus the clipped objective."""
        log_ratio = prediction.policy.log_prob(batch.action) - batch.log_prob
        return clipped_loss(log_ratio, batch.advantage, self.settings.clip)

    def entropy_loss(self, batch: PPOBatch, prediction: Prediction) -> Tensor:
        """Returns minus the policy's mean entropy, times the setting `entropy`."""
        return -self.settings.entropy * prediction.policy.entropy().mean()

    def value_loss(self, batch: PPOBatch, prediction: Prediction) -> Tensor:
        """Returns the value's mean squared error, times the setting `value_weight`."""
        return self.settings.value_weight * (prediction.value - batch.returns).square().mean()

    def loss(self, batch: PPOBatch) -> Tensor:
        """Returns the sum of the three losses, and of the auxiliary prediction's cross-entropy if there is one."""
        prediction = self.predict(batch.inputs)
        loss = self.policy_loss(batch, prediction) + self.entropy_loss(batch, prediction)
        loss = loss + self.value_loss(batch, prediction)
        if prediction.auxiliary is None or batch.auxiliary_label is None:
            return loss
        return loss + binary_cross_entropy_with_logits(prediction.auxiliary, batch.auxiliary_label.float())

    def step(self, batch: PPOBatch) -> None:
        settings = self.settings
        progress = self.update_number * settings.steps_per_update / settings.anneal_steps
        for part in self._trained:
            part.lr = settings.lr * max(settings.final_lr_share, 1 - progress)
        self.minimise(self.loss, batch, *self._trained, max_grad_norm=getattr(settings, "max_grad_norm", None))

    def minibatches(self, batches: Round) -> Iterator[PPOBatch]:
        whole_round = self.targets(batches.rows)
        for rows in torch.tensor(batches.minibatches, device=self.device):
            yield _select(whole_round, rows)

    @torch.no_grad()
    def targets(self, rollout: Rollout) -> PPOBatch:
        """Returns all of a round's steps with their targets, under the networks that played them."""
        settings = self.settings
        inputs = [torch.tensor(column, dtype=torch.float32, device=self.device) for column in rollout.inputs]
        action, label = as_tensors([rollout.action, rollout.auxiliary_label], self.device)
        steps = len(action)
        log_prob, all_values = self._as_played(inputs, action)

        # Where an episode was cut by a time limit, its discount is 1, and so its last state's value counts.
        values, final_values = np.split(to_array(all_values), [steps])
        next_values = np.roll(values, -1)
        next_values[rollout.remaining == 1] = final_values
        td_errors = rollout.reward + settings.gamma * rollout.discount * next_values - values
        advantages = generalised_advantages(td_errors, rollout.remaining, settings.gamma * settings.gae_lambda)
        standardised = (advantages - advantages.mean()) / (advantages.std() + _ADVANTAGE_EPSILON)
        advantage, returns = as_tensors([standardised, advantages + values], self.device)
        self.log("value", returns)

        inputs = [column[:steps] for column in inputs]
        if self._normalises:
            self._input_moments.add(inputs[0])
            self._return_moments.add(returns[:, None])
            inputs = [self._input_moments(inputs[0])]
            returns = self._return_moments(returns[:, None])[:, 0]
        return PPOBatch(inputs, action, log_prob, advantage, returns, label)

    def publish(self) -> Arrays:
        arrays = dict(super().publish())
        if self._normalises:
            arrays |= self._input_moments.publish()
        if self._log_std is not None:
            arrays[LOG_STD] = to_array(self._log_std)
        return arrays

    @property
    def _log_std(self) -> Tensor | None:
        return self.parts[LOG_STD].parameters[0] if LOG_STD in self.parts else None

    def _as_played(self, inputs: Sequence[Tensor], action: Tensor) -> tuple[Tensor, Tensor]:
        """Returns the actions' log-probabilities [n], and the values [n + episodes] in the reward's own units."""
        steps = len(action)
        if self._normalises:
            inputs = [self._input_moments(inputs[0])]
        last_states = len(inputs[0]) - steps
        padded_action = torch.cat([action, action[:last_states]])  # last states have no action, so any will do
        log_probs, values = [], []
        for first in range(0, len(padded_action), _FORWARD_ROWS):
            rows = slice(first, first + _FORWARD_ROWS)
            prediction = self.predict([column[rows] for column in inputs])
            log_probs.append(prediction.policy.log_prob(padded_action[rows]))
            values.append(prediction.value)
        value = torch.cat(values)
        if self._normalises:
            # Until a first reward this gives exactly 0, so that the policy does not commit to the critic's noise.
            value = self._return_moments.restored(value[:, None])[:, 0]
        return torch.cat(log_probs)[:steps], value


def _select(batch: PPOBatch, rows: Tensor) -> PPOBatch:
    return map_leaves(lambda column: column.index_select(0, rows), batch)
