"""Updates as CUDA graphs. A small network's kernels take less time than launching them one by one does."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from echelon.learners.torch_kernels import copy_each

Step = Callable[[], Sequence[Tensor]]
_CAPTURING = threading.Lock()  # other learners may be threads of this process, and torch captures on one stream


def capture_graph(step: Step) -> Step:
    """Returns a function that launches the kernels of `step` again, on the same memory. Capturing them runs nothing."""
    graph = torch.cuda.CUDAGraph()
    with _CAPTURING, _no_garbage_collection(), torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = step()

    def replay() -> Sequence[Tensor]:
        graph.replay()
        return outputs

    return replay


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """A failed run's traceback can leave graphs to the cycle collector. Freeing one during a capture spoils it."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


class CudaGraphs:
    """One algorithm's graphs: one for each phase, which is all that an update depends on apart from its batch.

    It keeps no reference to the algorithm that owns it, so that both are freed as soon as their run ends.
    """

    def __init__(self, capture: Callable[[Step], Step] = capture_graph) -> None:
        self._capture = capture
        self._batch: list[Tensor] = []  # the memory that every graph reads its batch from
        self._graphs: dict[Hashable, Step] = {}

    def run(self, step: Callable[..., Sequence[Tensor]], phase: Hashable, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        """Returns the outputs of `step(*batch)`, from the phase's graph if it has one."""
        if not self._batch:
            self._batch = [torch.empty_like(column) for column in batch]
        copy_each(self._batch, list(batch))
        if phase in self._graphs:
            return [output.clone() for output in self._graphs[phase]()]
        outputs = step(*self._batch)  # without a graph, since libraries set themselves up at first use
        self._graphs[phase] = self._capture(partial(step, *self._batch))
        return outputs
