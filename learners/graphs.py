"""Updates as CUDA graphs. A small network's kernels take less time than launching them one by one does."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence

import torch
from torch import Tensor

Step = Callable[[], Sequence[Tensor]]
_CAPTURING = threading.Lock()  # other learners may be threads of this process, and torch captures on one stream


def captured(step: Step) -> Step:
    """A function that launches the kernels of `step` again, on the same memory. Capturing them runs nothing."""
    graph = torch.cuda.CUDAGraph()
    with _CAPTURING, torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = step()

    def replay() -> Sequence[Tensor]:
        graph.replay()
        return outputs

    return replay


class Graphs:
    """One graph for each phase: all that an update's course depends on, apart from its batch."""

    def __init__(
        self,
        step: Callable[..., Sequence[Tensor]],
        phase: Callable[[int], Hashable],
        capture: Callable[[Step], Step] = captured,
    ) -> None:
        self._step, self._phase, self._capture = step, phase, capture
        self._batch: list[Tensor] = []
        self._graphs: dict[Hashable, Step] = {}

    def __call__(self, update: int, *batch: Tensor) -> Sequence[Tensor]:
        self._batch = self._batch or [torch.empty_like(column) for column in batch]
        torch._foreach_copy_(self._batch, batch)
        if graph := self._graphs.get(phase := self._phase(update)):
            return [output.clone() for output in graph()]
        outputs = self._step(update, *self._batch)  # as it stands, since libraries set themselves up at first use
        self._graphs[phase] = self._capture(lambda: self._step(update, *self._batch))
        return outputs
