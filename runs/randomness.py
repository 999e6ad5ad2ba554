"""Every random number of a run comes from its seed and a key, so no generator's state is ever saved."""

from __future__ import annotations

import hashlib
import json

import numpy as np


def keyed(seed: int, *key: str | int) -> np.random.Generator:
    """A generator that is independent of those of all other seeds and keys."""
    digest = hashlib.sha256(json.dumps([seed, *key]).encode()).digest()
    return np.random.Generator(np.random.PCG64(int.from_bytes(digest)))
