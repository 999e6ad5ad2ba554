"""Every random number of a run comes from its seed and a key, so no generator's state is ever saved."""

import hashlib
import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

GLOBAL_GENERATORS = threading.RLock()  # held while a user's code draws from them, since workers may be threads
_RESTORE_SECONDS = 5


def keyed(seed: int, *key: str | int) -> np.random.Generator:
    """Returns a generator that is independent of those of all other seeds and keys."""
    digest = hashlib.sha256(json.dumps([seed, *key]).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))


@contextmanager
def global_generators_restored() -> Iterator[None]:
    """Puts Python's and NumPy's global generators back, after the block, to where they were before it."""
    python_state = random.getstate()
    numpy_state = np.random.get_state(legacy=False)
    try:
        yield
    finally:
        if GLOBAL_GENERATORS.acquire(timeout=_RESTORE_SECONDS):  # or another thread is stuck, and they stay its own
            random.setstate(python_state)
            np.random.set_state(numpy_state)
            GLOBAL_GENERATORS.release()
