"""The base class of the built-in algorithms that learn a Q-function from replay."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from echelon.core.arrays import Array
from echelon.learners.algorithms.cuda_graphs import CudaGraphs
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.interfaces import Transitions
from echelon.learners.models.tensors import to_tensors
from echelon.learners.models.trainable import TrainableParts
from echelon.policies.mlp import Arrays


def td_loss(error: Tensor, loss: str) -> Tensor:
    """Returns the mean over TD errors e of e² / 2, or for "huber" of |e| − 1/2 where |e| > 1."""
    if loss == "huber":
        return huber_loss(error, torch.zeros_like(error))
    return error.square().mean() / 2


def td_loss_grad(error: Tensor, loss: str) -> Tensor:
    """Returns the gradient of each member's `td_loss`, for errors [..., batch, 1]."""
    if loss == "huber":
        error = error.clamp(-1, 1)
    return error.div(error.shape[-2])


class OffPolicy(TrainableParts, ABC):
    """Runs a subclass's `step` on each batch of a burst, as a CUDA graph on a GPU, and reports its TD loss.

    A subclass keeps its networks in `parts`. `update` is `columns`, `run_updates` and `metrics` in a row.
    """

    def __init__(self, spec: AgentSpec) -> None:
        self._members = spec.members
        self._batch = spec.settings.batch
        self._loss = spec.settings.algorithm.loss
        self._device = spec.device
        self.graphs = None if spec.device == "cpu" else CudaGraphs()

    @abstractmethod
    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        """Does one update on a batch of `columns`, each [members, batch, width].

        Returns the TD errors [..., members, batch, 1] and the targets [members, batch, 1].
        """

    @abstractmethod
    def publish(self) -> Arrays:
        """Returns the weights of the network that acts."""

    def columns(self, batches: Transitions, rng: np.random.Generator) -> Sequence[Array]:
        """Returns all that the updates depend on, random numbers too, as columns [updates × members × batch, ...]."""
        return batches

    def phase(self, update: int) -> Hashable:
        """Returns all that `step` makes of an update's number. Updates with the same phase share a CUDA graph."""
        return None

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
        return {"loss": td_loss(errors, self._loss).item(), "value": targets.mean().item()}

    def _split_by_update(self, column: Tensor) -> Sequence[Tensor]:
        width = column[0].numel()
        return column.view(-1, self._members, self._batch, width).unbind()

    def _run_step(self, update: int, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.graphs is None:
            return self.step(update, *batch)
        return self.graphs.run(partial(self.step, update), self.phase(update), batch)
