"""TD3 with its gradients written out, which takes about half the time for small networks.

A network gets it in place of `td3.TD3` whenever it has the built-in algorithm and models. The two have the same
checkpoints, and `tests/learners/algorithms/test_td3.py` holds them to the same weights.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from echelon.core.arrays import Array
from echelon.learners.algorithms.cuda_graphs import CudaGraphs
from echelon.learners.algorithms.off_policy import td_loss, td_target
from echelon.learners.algorithms.tuned_td3_spec import AgentSpec
from echelon.learners.interfaces import Transitions
from echelon.learners.models.mlp import MLPShape
from echelon.learners.models.tensors import to_tensors
from echelon.learners.models.trainable import MLP, TrainableMLP, TrainableParts
from echelon.learners.settings import TD3Settings
from echelon.learners.torch_kernels import tanh_backward
from echelon.policies.mlp import Arrays

_TWINS = 2


def td_loss_grad(error: Tensor, loss: str) -> Tensor:
    """Returns the gradient of each member's `td_loss`, for errors [..., batch, 1]."""
    if loss == "huber":
        error = error.clamp(-1, 1)
    return error.div(error.shape[-2])


class _Phase(NamedTuple):
    lr_share: float
    updates_actor: bool  # and the targets


class TunedTD3(TrainableParts):
    """Each member has an actor and twin critics. The critics' rows are all first twins, then all second twins.

    `update` is `columns`, `run_updates` and `metrics` in a row. On a GPU each `step` runs as a CUDA graph.
    """

    def __init__(self, spec: AgentSpec) -> None:
        assert isinstance(spec.settings.algorithm, TD3Settings)
        self.graphs = None if spec.device == "cpu" else CudaGraphs()
        self._members = spec.members
        self._batch = spec.settings.batch
        self._device = spec.device
        self._settings = spec.settings.algorithm
        self._steps_per_update = spec.settings.steps_per_update
        self._action_padding = spec.action_padding
        self._padded_action_size = spec.outputs + sum(spec.action_padding)

        model = spec.settings.model
        actor_shape = MLPShape((spec.inputs, *model.hidden, spec.outputs))
        critic_shape = MLPShape(
            (spec.inputs + self._padded_action_size, *model.hidden, 1),
            layer_norm=model.layer_norm,
            skip_inputs=self._padded_action_size if self._settings.action_in_second_layer else 0,
        )
        self.actor = _make_part(spec, "actor", actor_shape)
        self.critics = _make_part(spec, "critics", critic_shape, _TWINS)
        self.parts = {"actor": self.actor, "critics": self.critics}
        # A view of the same weights.
        self._first_critic = MLP(critic_shape, [buffer.chunk(_TWINS)[0] for buffer in self.critics.online.buffers])

    def publish(self) -> Arrays:
        return self.actor.publish()

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        errors, targets = self.run_updates(self.columns(batches, rng), first_update)
        return self.metrics(errors, targets)

    @torch.inference_mode()
    @np.errstate(all="ignore")  # the learner names a loss that is not finite
    def run_updates(self, columns: Sequence[Array], first_update: int) -> tuple[Tensor, Tensor]:
        """Does one update for each batch in the columns. Returns their TD errors and targets, stacked."""
        batches = zip(*map(self._split_by_update, to_tensors(columns, self._device)), strict=True)
        results = [self._run_step(update, batch) for update, batch in enumerate(batches, first_update)]
        errors, targets = zip(*results, strict=True)
        return torch.stack(errors), torch.stack(targets)

    def metrics(self, errors: Tensor, targets: Tensor) -> dict[str, float]:
        return {"loss": td_loss(errors, self._settings.loss).item(), "value": targets.mean().item()}

    def columns(self, batches: Transitions, rng: np.random.Generator) -> list[Array]:
        """Returns all that the updates depend on: the transitions, and the noise of target policy smoothing."""
        noise = self._settings.target_noise * rng.standard_normal(batches.action.shape, np.float32)
        bound = self._settings.target_noise_clip
        return [*batches, noise.clip(-bound, bound)]

    def phase(self, update: int) -> _Phase:
        """Returns all that `step` makes of an update's number. Updates with the same phase share a CUDA graph."""
        return _Phase(
            lr_share=self._settings.lr_share(update * self._steps_per_update),
            updates_actor=(update + 1) % self._settings.policy_delay == 0,
        )

    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        """Does one update on a batch of `columns`, each [members, batch, width].

        Returns the TD errors [2, members, batch, 1] and the targets [members, batch, 1].
        """
        inputs, action, reward, discount, next_inputs, noise = batch
        settings = self._settings
        phase = self.phase(update)

        next_action = self.actor.target.forward(next_inputs).tanh_().add_(noise).clamp_(-1, 1)
        next_values = self._twin_values(self.critics.target, next_inputs, next_action)
        target = td_target(reward, discount, next_values, settings.pessimism)

        error = self._twin_values(self.critics.online, inputs, action).sub_(target)
        critic_grad = td_loss_grad(error, settings.loss).flatten(0, 1)
        self.critics.adam_step(critic_grad, phase.lr_share * settings.critic_lr)

        if phase.updates_actor:
            self.actor.adam_step(self._actor_loss_grad(inputs), phase.lr_share * settings.actor_lr)
            self.actor.update_target(settings.tau)
            self.critics.update_target(settings.tau)
        return error, target

    def _split_by_update(self, column: Tensor) -> Sequence[Tensor]:
        width = column[0].numel()
        return column.view(-1, self._members, self._batch, width).unbind()

    def _run_step(self, update: int, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.graphs is None:
            return self.step(update, *batch)
        return self.graphs.run(partial(self.step, update), self.phase(update), batch)

    def _actor_loss_grad(self, inputs: Tensor) -> Tensor:
        """Returns the gradient of −mean(Q₁(s, tanh u)) + saturation_penalty · mean(u²) at the actor's output u."""
        pre_tanh = self.actor.online.forward(inputs)
        action = pre_tanh.tanh()
        value = self._first_critic.forward(self._critic_inputs(inputs, action))
        _, batch, action_size = action.shape

        # The first term, by the chain rule: through the mean, the critic, the padding and the tanh.
        value_grad = value.fill_(-1 / batch)  # the value itself is not needed, so its memory is reused
        padded_action_grad = self._first_critic.input_grad(value_grad, self._padded_action_size)
        action_grad = padded_action_grad.narrow(2, self._action_padding[0], action_size)
        grad = tanh_backward(action_grad, action)

        # The second term.
        return grad.add_(pre_tanh, alpha=2 * self._settings.saturation_penalty / (batch * action_size))

    def _twin_values(self, critics: MLP, inputs: Tensor, action: Tensor) -> Tensor:
        """Returns both critics' values [2, members, batch, 1]."""
        for_each_twin = self._critic_inputs(inputs, action).expand(_TWINS, -1, -1, -1).flatten(0, 1)
        return critics.forward(for_each_twin).view(_TWINS, self._members, -1, 1)

    def _critic_inputs(self, inputs: Tensor, action: Tensor) -> Tensor:
        if any(self._action_padding):
            action = torch.nn.functional.pad(action, self._action_padding)
        return torch.cat([inputs, action], dim=2)


def _make_part(spec: AgentSpec, name: str, shape: MLPShape, twins: int = 1) -> TrainableMLP:
    """Makes the actors or the critics. They take the trunk of another network, if one has left it under `name`."""
    trunk, head = shape.initial_buffers(twins * spec.trunks, twins * spec.members, spec.rng, spec.device)
    trunk = spec.shared_trunks.setdefault(name, trunk)
    return TrainableMLP(shape, [trunk, head], twins)
