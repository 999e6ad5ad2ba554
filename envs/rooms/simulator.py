"""MiniGrid's rules for the locked rooms, on many states at once."""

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
    """Returns the states after one action each, and whether that step reached the exit."""
    x, y, facing = ahead(states)
    states = states.copy()
    rows = np.arange(len(states))
    faced = facing.argmax(axis=1)  # the object ahead, where there is one
    at_object = facing[rows, faced]
    at_door = at_object & (faced < KEY)
    at_key = facing[:, KEY]
    at_wall = floor.walls[x, y]
    carrying = states[:, CARRYING] == 1
    door = states[:, DOORS][rows, faced % KEY]  # means nothing unless at_door

    moves = (action == Action.FORWARD) & ~(at_wall | at_key | (at_door & (door != OPEN)))
    drops = (action == Action.DROP) & carrying & ~(at_wall | at_object)
    toggles = (action == Action.TOGGLE) & at_door & (carrying | (door != LOCKED))
    carrying = (carrying & ~drops) | ((action == Action.PICK_UP) & at_key)

    states[:, DIRECTION] = (states[:, DIRECTION] + (action == Action.RIGHT) - (action == Action.LEFT)) % 4
    states[:, CARRYING] = carrying
    states[toggles, DOORS.start + faced[toggles]] = np.where(door[toggles] == OPEN, CLOSED, OPEN)
    for own, key, front in ((X, XS.start + KEY, x), (Y, YS.start + KEY, y)):
        np.copyto(states[:, own], front, where=moves)
        states[:, key] = np.where(carrying, states[:, own], np.where(drops, front, states[:, key]))
    return states, moves & facing[:, EXIT]
