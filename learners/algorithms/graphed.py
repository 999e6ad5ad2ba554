"""The built-in SAC and double DQN on a GPU, where each update is replayed from a CUDA graph.

A graph repeats kernels and runs no Python, so a user's algorithm or model, which may do anything, never gets one.
"""

from collections.abc import Hashable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from echelon.learners.algorithms.cuda_graphs import CudaGraphs
from echelon.learners.algorithms.off_policy import Batch, OffPolicy
from echelon.learners.spec import NetworkSpec, Setup


@cache
def graphed(algorithm: type[OffPolicy]) -> type[OffPolicy]:
    """Returns the algorithm with its `step` in CUDA graphs. It learns the same weights."""
    return type(algorithm.__name__, (_Graphed, algorithm), {})


class _Graphed(OffPolicy):
    """Makes `step` a function of tensors alone: its noise is drawn beforehand, and what it logs is returned."""

    def __init__(self, network: NetworkSpec, setup: Setup) -> None:
        super().__init__(network, setup)
        self.graphs = CudaGraphs()
        self._noise_sizes: dict[Hashable, int] = {}  # by phase
        self._metric_names: dict[Hashable, list[str]] = {}
        self._noise: Tensor | None = None  # for the whole of the current step, if it was drawn beforehand
        self._noise_used = 0
        self._step_metrics: dict[str, Tensor] = {}

    def step(self, batch: Batch) -> None:
        phase = self._phase()
        if phase in self._noise_sizes:
            noise = torch.from_numpy(self.rng.standard_normal(self._noise_sizes[phase], np.float32))
            (metrics,) = self.graphs.run(self._step_on, phase, [noise.to(self.device, non_blocking=True), *batch])
        else:  # a phase's first step shows what all its steps draw and log
            (metrics,) = self._step_on(None, *batch)
            self._noise_sizes[phase] = self._noise_used
            self._metric_names[phase] = list(self._step_metrics)
        for name, value in zip(self._metric_names[phase], metrics, strict=True):
            self._logged[name].append(value)

    def normal_like(self, tensor: Tensor) -> Tensor:
        first = self._noise_used
        self._noise_used += tensor.numel()
        if self._noise is None:
            return super().normal_like(tensor)
        return self._noise[first : self._noise_used].view(tensor.shape)

    def log(self, name: str, value: Tensor | float) -> None:
        assert isinstance(value, Tensor)
        self._step_metrics[name] = value.detach().mean()

    def _phase(self) -> Hashable:
        settings = self.settings
        lr_share = settings.algorithm.lr_share(self.update_number * settings.steps_per_update)
        return lr_share, (self.update_number + 1) % getattr(settings, "policy_delay", 1) == 0

    def _step_on(self, noise: Tensor | None, *batch: Tensor) -> list[Tensor]:
        self._noise = noise
        self._noise_used = 0
        self._step_metrics = {}
        super().step(Batch(*batch))  # type: ignore[safe-super]
        return [torch.stack(list(self._step_metrics.values()))]
