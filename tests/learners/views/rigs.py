"""Real episodes, as a network's view gives them."""

import numpy as np

from echelon.actors.behaviours import Mode
from tests.rigs import Replay, initial_weights, play

RAW = {"inputs": "raw"}  # so that observations and goals can be read off the inputs
COUNTER = "tests.toys:Counter-v0"


def taught(folder, planned, network, weights=None, mode=Mode.WARM_UP, rows=2000):
    view, weights = planned.method.networks[network].view, weights or initial_weights(planned)
    windows = Replay(folder).add(play(planned, weights=weights, mode=mode).episodes).sample(view.cut, rows)
    return windows, view(windows, weights, np.random.default_rng(0))


def by_step(transitions):
    rows = np.column_stack(
        [transitions.inputs[:, 0], transitions.reward, transitions.discount, transitions.next_inputs[:, 0]]
    )
    return np.unique(rows, axis=0)[:, 1:].T.tolist()


def distance(a, b):
    return np.linalg.norm(a - b, axis=-1)
