"""Torch's settings that belong to the whole process, which may be a user's own."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import torch

_SETTING_THREADS = threading.Lock()


def set_own_threads(count: int) -> None:
    """Gives the calling thread's torch operations `count` threads, and leaves the rest of the process as it is.

    `torch.set_num_threads` also sets the count that every other thread takes at its first operation.
    """
    with _SETTING_THREADS:
        if torch.get_num_threads() == count:  # asking is also this thread's first operation
            return
        default = _on_new_thread(torch.get_num_threads)
        torch.set_num_threads(count)
        _on_new_thread(lambda: torch.set_num_threads(default))


@contextmanager
def own_threads_restored() -> Iterator[None]:
    """After the block, the calling thread's torch operations have as many threads as before it."""
    with _SETTING_THREADS:
        before = torch.get_num_threads()
    try:
        yield
    finally:
        set_own_threads(before)


def _on_new_thread[T](function: Callable[[], T]) -> T:
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(function).result()


@contextmanager
def fresh_torch(seed: int) -> Iterator[None]:
    """Within the block, torch has seeded generators, and float32 as its default dtype."""
    generators = [torch.default_generator, *torch.cuda.default_generators]
    states = [generator.get_state() for generator in generators]
    dtype_before = torch.get_default_dtype()
    try:
        for generator in generators:
            generator.manual_seed(seed)
        torch.set_default_dtype(torch.float32)
        yield
    finally:
        torch.set_default_dtype(dtype_before)
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


def prepare_learner_thread(threads: int, device: str) -> None:
    """Sets torch up for learning on the calling thread, which has to be the one that serves the learner's calls."""
    if device == "cuda":
        torch.cuda.current_device()  # starts CUDA, so that its generators are there to be seeded
    set_own_threads(threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are many times slower
