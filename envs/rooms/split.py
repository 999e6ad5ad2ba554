"""Which layouts are for training, and which are held out for evaluations.

The split goes by where the exit lies in its room. That is the only part of a layout's geometry that every state shows,
since the key is carried off, so a single row of a user's file can be judged. It ignores what the networks cannot tell
apart: the colours, which room it is, and mirror images.
"""

from collections.abc import Callable

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import EXIT, KEY, XS, YS, Floor
from echelon.envs.rooms.layouts import first_states

# Cells into the room from its door, and cells to either side. These are 7 of a room's 30 cells, and on average as far
# from the door as the others. Stored runs rely on them.
HELD_OUT_EXITS = ((1, 2), (3, 0), (4, 1), (5, 2))


def held_out(states: Array) -> Array:
    """Returns [n]: whether each state is of a layout that training must never see."""
    depth = abs(states[:, XS.start + EXIT] - 9) - 2  # the doors are 2 from the hallway's middle, which is at x = 9
    side = abs(states[:, YS.start + EXIT] % 6 - 3)  # rooms repeat every 6 rows, with the door in row 3
    return (np.column_stack([depth, side])[:, None] == HELD_OUT_EXITS).all(axis=2).any(axis=1)


def held_out_by_colours(states: Array) -> Array:
    """Returns [n]: the split of stored runs that record no `split`, by a hash of where the doors and the exit are."""
    code = np.zeros(len(states), np.uint64)
    for axis in (XS, YS):
        for thing in (*range(KEY), EXIT):
            code = (code ^ (code >> 29) ^ states[:, axis.start + thing].astype(np.uint64)) * 0x9E3779B97F4A7C15
    return code >> 62 == 0  # a quarter of the layouts


def training_states(floor: Floor, rng: np.random.Generator, n: int) -> Array:
    """Draws first states that are not held out."""
    return _draw(floor, rng, n, lambda states: ~held_out(states))


def evaluation_states(floor: Floor, rng: np.random.Generator, n: int) -> Array:
    """Draws first states that both splits hold out, so that no run has trained on them, whichever it began under."""
    return _draw(floor, rng, n, lambda states: held_out(states) & held_out_by_colours(states))


def _draw(floor: Floor, rng: np.random.Generator, n: int, wanted: Callable[[Array], Array]) -> Array:
    states = first_states(floor, rng, n)
    while (again := ~wanted(states)).any():
        states[again] = first_states(floor, rng, again.sum())
    return states
