"""Metrics that a user's own code logs while a worker runs it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
from numpy.typing import ArrayLike

OWN = "own/"  # begins each such metric's name, so that it cannot take the place of one of Echelon's

_recorded: ContextVar[dict[str, list[float]] | None] = ContextVar("recorded", default=None)


def log_metric(name: str, value: ArrayLike) -> None:
    """Logs a number, or the mean of an array or a tensor, from your own behaviour or view.

    The run stores the mean of each round's calls, as `collect/TABLE/own/NAME` or `learn/LEARNER/own/NAME`, and that
    of each evaluation's calls as `eval/AGENT/own/NAME`. An empty array is skipped, and a value that is not finite
    stops the run. Outside training and evaluation, as in a policy that you call yourself, nothing is logged.
    """
    recorded = _recorded.get()
    if hasattr(value, "detach"):  # a tensor, which may have a gradient or lie on a GPU
        value = value.detach().cpu()
    values = np.asarray(value, np.float64)
    if recorded is None or not values.size:
        return
    mean = float(values.mean())
    if not math.isfinite(mean):
        raise FloatingPointError(f"the metric {name} is {mean}")
    recorded[OWN + name].append(mean)


@contextmanager
def recording() -> Iterator[dict[str, list[float]]]:
    """Gives the values that this thread logs in the block, by name."""
    recorded: dict[str, list[float]] = defaultdict(list)
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)
