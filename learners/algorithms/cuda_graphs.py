"""Updates as CUDA graphs. A small network's kernels take less time than launching them one by one does."""

import gc
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from echelon.core.randomness import GLOBAL_GENERATORS
from echelon.learners.torch_kernels import copy_each

Step = Callable[[], Sequence[Tensor]]


def capture_graph(step: Step) -> Step:
    """Returns a function that launches the kernels of `step` again, on the same memory. Capturing them runs nothing."""
    graph = torch.cuda.CUDAGraph()
    # Other learners may be threads of this process. Torch captures on one stream, and takes over its generator for it.
    with GLOBAL_GENERATORS, _no_garbage_collection(), torch.cuda.graph(graph, capture_error_mode="thread_local"):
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
        self._graphs: dict[Hashable, tuple[Step, list[Tensor]]] = {}  # each with the memory that holds its batch

    def run(self, step: Callable[..., Sequence[Tensor]], phase: Hashable, batch: Sequence[Tensor]) -> Sequence[Tensor]:
        """Returns the outputs of `step(*batch)`, from the phase's graph if it has one."""
        if phase in self._graphs:
            replay, inputs = self._graphs[phase]
            copy_each(inputs, list(batch))
            return [output.clone() for output in replay()]
        inputs = [column.clone() for column in batch]
        outputs = step(*inputs)  # without a graph, since libraries set themselves up at first use
        self._graphs[phase] = self._capture(partial(step, *inputs)), inputs
        return outputs
