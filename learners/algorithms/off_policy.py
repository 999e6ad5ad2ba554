"""A network in training: its parameters, its target copy and its optimiser."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss

from echelon.core.arrays import Array
from echelon.learners.algorithms.cuda_graphs import Graphs
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.interfaces import Transitions
from echelon.learners.models.trainable import Parts, tensors


class OffPolicy(Parts, ABC):
    """What TD3 and double DQN share."""

    def __init__(self, spec: AgentSpec) -> None:
        self._batch, self._loss, self._device = spec.settings.batch, spec.settings.algorithm.loss, spec.device
        self._members = spec.members
        self.graphs = None if spec.device == "cpu" else Graphs()

    def phase(self, update: int) -> Hashable:
        """Updates with the same phase differ only in their batches."""
        return None

    def columns(self, batches: Transitions, rng: np.random.Generator) -> Sequence[Array]:
        """All that the updates depend on, as columns [updates × members × batch, ...]."""
        return batches

    @abstractmethod
    def step(self, update: int, *batch: Tensor) -> tuple[Tensor, Tensor]:
        """One update on tensors [members, batch, width]. Gives errors [..., members, batch, 1] and targets."""

    @torch.inference_mode()
    @np.errstate(all="ignore")  # the learner names a loss that is not finite
    def steps(self, columns: Sequence[Array], first_update: int) -> list[Tensor]:
        """The errors and the targets of all updates."""
        whole = tensors(columns, self._device)
        batches = zip(*(t.view(-1, self._members, self._batch, t[0].numel()).unbind() for t in whole), strict=True)
        results = [self._launch(update, batch) for update, batch in enumerate(batches, first_update)]
        return [torch.stack(each) for each in zip(*results, strict=True)]

    def _launch(self, update: int, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        if self.graphs is None:
            return self.step(update, *batch)
        return self.graphs.run(partial(self.step, update), self.phase(update), batch)

    def metrics(self, errors: Tensor, targets: Tensor) -> dict[str, float]:
        loss = huber_loss(errors, torch.zeros_like(errors)) if self._loss == "huber" else errors.square().mean() / 2
        return {"loss": loss.item(), "value": targets.mean().item()}

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        return self.metrics(*self.steps(self.columns(batches, rng), first_update))
