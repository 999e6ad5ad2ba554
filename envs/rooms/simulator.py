"""MiniGrid's rules for the locked rooms, on many states at once."""

from __future__ import annotations

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import (
    CARRYING,
    CLOSED,
    DIRECTION,
    DOORS,
    EXIT,
    KEY,
    LOCKED,
    OPEN,
    XS,
    YS,
    Action,
    Floor,
    X,
    Y,
    ahead,
)


def advance(floor: Floor, states: Array, action: Array) -> tuple[Array, Array]:
    """The states after one action each, and whether that step reached the exit."""
    x, y, facing = ahead(states)
    states, rows, faced = states.copy(), np.arange(len(states)), facing.argmax(axis=1)
    anything, carrying = facing[rows, faced], states[:, CARRYING] == 1
    at_door, at_key, wall = anything & (faced < KEY), facing[:, KEY], floor.walls[x, y]
    door = states[:, DOORS][rows, faced % KEY]

    moves = (action == Action.FORWARD) & ~(wall | at_key | (at_door & (door != OPEN)))
    drops = (action == Action.DROP) & carrying & ~(wall | anything)
    toggles = (action == Action.TOGGLE) & at_door & (carrying | (door != LOCKED))
    carrying = (carrying & ~drops) | ((action == Action.PICK_UP) & at_key)

    states[:, DIRECTION] = (states[:, DIRECTION] + (action == Action.RIGHT) - (action == Action.LEFT)) % 4
    states[:, CARRYING] = carrying
    states[toggles, DOORS.start + faced[toggles]] = np.where(door[toggles] == OPEN, CLOSED, OPEN)
    for own, key, front in ((X, XS.start + KEY, x), (Y, YS.start + KEY, y)):
        np.copyto(states[:, own], front, where=moves)
        states[:, key] = np.where(carrying, states[:, own], np.where(drops, front, states[:, key]))
    return states, moves & facing[:, EXIT]
