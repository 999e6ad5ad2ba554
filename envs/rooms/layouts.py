"""Drawing states: those that an episode starts in, and those that it may come to."""

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import (
    ABSENT,
    CARRYING,
    CLOSED,
    COLOURS,
    DIRECTION,
    DOORS,
    EXIT,
    HALLWAY,
    KEY,
    KEY_COLOUR,
    LOCKED,
    OPEN,
    STATE_SIZE,
    WIDTH,
    XS,
    YS,
    Floor,
    X,
    Y,
    to_states,
)

# The probabilities with which `mid_episode_states` draws a state.
_CARRIES_KEY = 0.6
_HAS_UNLOCKED = 0.5  # if it carries the key
_DOOR_IS_OPEN = 0.35  # for each that is not locked
_IN_DOORWAY = 0.15
_IN_DOORWAY_OR_ROOM = 0.65
_LEFT_DOOR_OPEN = 0.8  # of the room that it is in


def first_states(floor: Floor, rng: np.random.Generator, n: int) -> Array:
    """Draws the first states of n episodes, with the probabilities that MiniGrid gives them."""
    states = np.zeros((n, STATE_SIZE), np.int16)
    rows = np.arange(n)
    colours = rng.permuted(np.tile(np.arange(len(COLOURS)), (n, 1)), axis=1)[:, : floor.rooms]  # by room
    locked = rng.integers(floor.rooms, size=n)
    states[:, DOORS] = ABSENT
    states[:, KEY_COLOUR] = colours[rows, locked]
    for entries, values in ((XS, floor.doors[:, 0]), (YS, floor.doors[:, 1]), (DOORS, CLOSED)):
        states[rows[:, None], entries.start + colours] = values
    states[rows, DOORS.start + states[:, KEY_COLOUR]] = LOCKED
    key_room = (locked + rng.integers(1, floor.rooms, n)) % floor.rooms  # any but the locked one
    for thing, room in ((KEY, key_room), (EXIT, locked)):
        states[:, XS.start + thing], states[:, YS.start + thing] = _random_cell(room, rng)
    states[:, X] = rng.integers(8, 11, n)  # in the hallway
    states[:, Y] = rng.integers(1, floor.height - 1, n)
    states[:, DIRECTION] = rng.integers(4, size=n)
    return states


def mid_episode_states(floor: Floor, first: Array, rng: np.random.Generator) -> Array:
    """Draws states of the same layouts at any point of the task, or of a detour: in any room, with any doors open."""
    states = first.copy()
    n = len(states)
    rows = np.arange(n)
    doors = states[:, DOORS]  # a view, through which the states are changed
    carrying = rng.random(n) < _CARRIES_KEY
    unlocked = carrying & (rng.random(n) < _HAS_UNLOCKED)
    doors[(doors == LOCKED) & unlocked[:, None]] = CLOSED
    doors[(doors == CLOSED) & (rng.random(doors.shape) < _DOOR_IS_OPEN)] = OPEN

    colour = np.where(doors <= CLOSED, rng.random(doors.shape), 0).argmax(axis=1)  # of a room that can be entered
    room = floor.rooms_of(first)[rows, colour]
    door_x, door_y = floor.doors[room].T
    place = rng.random(n)
    in_doorway = place < _IN_DOORWAY
    x, y = np.where(in_doorway, (door_x, door_y), _random_cell(room, rng))
    in_way = np.column_stack([~carrying, np.ones(n, bool)])  # the key and the exit, which the agent cannot pass
    object_x, object_y = first[:, XS][:, KEY:], first[:, YS][:, KEY:]
    taken = (object_x == x[:, None]) & (object_y == y[:, None])
    barred = (abs(object_x - door_x[:, None]) == 1) & (object_y == door_y[:, None]) & ~in_doorway[:, None]
    moved = (place < _IN_DOORWAY_OR_ROOM) & ~((taken | barred) & in_way).any(axis=1)
    states[moved, X], states[moved, Y] = x[moved], y[moved]
    left_open = moved & ((floor.room[x, y] == HALLWAY) | (rng.random(n) < _LEFT_DOOR_OPEN))
    doors[left_open, colour[left_open]] = OPEN

    states[:, CARRYING] = carrying
    states[carrying, XS.start + KEY], states[carrying, YS.start + KEY] = states[carrying, :2].T
    return states


def _random_cell(room: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draws the x and y of a cell in each of the rooms."""
    return 11 * (room % 2) + rng.integers(1, 7, len(room)), 6 * (room // 2) + rng.integers(1, 6, len(room))


def valid(floor: Floor, observations: Array) -> Array:
    """Returns whether each row holds a state of this floor."""
    most = np.zeros(STATE_SIZE)
    most[X] = most[XS] = WIDTH - 1
    most[Y] = most[YS] = floor.height - 1
    most[DIRECTION] = 3
    most[CARRYING] = 1
    most[KEY_COLOUR] = len(COLOURS) - 1
    most[DOORS] = ABSENT
    within = ((observations >= 0) & (observations <= most) & (observations == observations.round())).all(axis=1)
    states = to_states(np.where(within[:, None], observations, 0))
    xs, ys = states[:, XS], states[:, YS]
    absent = states[:, DOORS] == ABSENT
    doorways = (np.stack([xs, ys], axis=2)[:, :KEY, None] == floor.doors).all(axis=3)  # [n, colours, rooms]
    placed = (doorways.sum(axis=1) == 1).all(axis=1) & (doorways.any(axis=2) != absent).all(axis=1)
    free = ~floor.walls[states[:, X], states[:, Y]] & ~floor.walls[xs[:, KEY:], ys[:, KEY:]].any(axis=1)
    return within & placed & free & (absent == (xs[:, :KEY] == 0)).all(axis=1)
