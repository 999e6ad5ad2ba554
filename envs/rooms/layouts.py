"""Drawing states: those that an episode starts in, and those that it may come to."""

from __future__ import annotations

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
    whole,
)


def first_states(floor: Floor, rng: np.random.Generator, n: int) -> Array:
    """With the chances that MiniGrid gives them."""
    states, rows = np.zeros((n, STATE_SIZE), np.int16), np.arange(n)
    colours = rng.permuted(np.tile(np.arange(len(COLOURS)), (n, 1)), axis=1)[:, : floor.rooms]  # by room
    locked = rng.integers(floor.rooms, size=n)
    states[:, DOORS], states[:, KEY_COLOUR] = ABSENT, colours[rows, locked]
    for entries, values in ((XS, floor.doors[:, 0]), (YS, floor.doors[:, 1]), (DOORS, CLOSED)):
        states[rows[:, None], entries.start + colours] = values
    states[rows, DOORS.start + states[:, KEY_COLOUR]] = LOCKED
    for thing, room in ((KEY, (locked + rng.integers(1, floor.rooms, n)) % floor.rooms), (EXIT, locked)):
        states[:, XS.start + thing], states[:, YS.start + thing] = _within(room, rng)
    states[:, X], states[:, Y] = rng.integers(8, 11, n), rng.integers(1, floor.height - 1, n)
    states[:, DIRECTION] = rng.integers(4, size=n)
    return states


def underway(floor: Floor, first: Array, rng: np.random.Generator) -> Array:
    """The same layouts at any point of the task, or of a detour: in any room, with any doors open."""
    states, n, rows = first.copy(), len(first), np.arange(len(first))
    carrying, doors = rng.random(n) < 0.6, states[:, DOORS]
    doors[(doors == LOCKED) & (carrying & (rng.random(n) < 0.5))[:, None]] = CLOSED
    doors[(doors == CLOSED) & (rng.random(doors.shape) < 0.35)] = OPEN

    colour = (rng.random(doors.shape) * (doors <= CLOSED)).argmax(axis=1)  # a room that can be entered
    room = floor.rooms_of(first)[rows, colour]
    door_x, door_y = floor.doors[room].T
    place = rng.random(n)
    in_doorway = place < 0.15
    x, y = np.where(in_doorway, (door_x, door_y), _within(room, rng))
    in_way = np.column_stack([~carrying, np.ones(n, bool)])  # the key and the exit, which the agent cannot pass
    cells = first[:, XS][:, KEY:], first[:, YS][:, KEY:]
    taken = (cells[0] == x[:, None]) & (cells[1] == y[:, None])
    barred = (abs(cells[0] - door_x[:, None]) == 1) & (cells[1] == door_y[:, None]) & ~in_doorway[:, None]
    moved = (place < 0.65) & ~((taken | barred) & in_way).any(axis=1)
    states[moved, X], states[moved, Y] = x[moved], y[moved]
    left_open = moved & ((floor.room[x, y] == HALLWAY) | (rng.random(n) < 0.8))
    doors[left_open, colour[left_open]] = OPEN

    states[:, CARRYING] = carrying
    states[carrying, XS.start + KEY], states[carrying, YS.start + KEY] = states[carrying, :2].T
    return states


def _within(room: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    return 11 * (room % 2) + rng.integers(1, 7, len(room)), 6 * (room // 2) + rng.integers(1, 6, len(room))


def valid(floor: Floor, observations: Array) -> Array:
    """Whether each row holds a state of this floor."""
    most = np.zeros(STATE_SIZE)
    most[:5], most[XS], most[YS] = (WIDTH - 1, floor.height - 1, 3, 1, len(COLOURS) - 1), WIDTH - 1, floor.height - 1
    most[DOORS] = ABSENT
    within = ((observations >= 0) & (observations <= most) & (observations == observations.round())).all(axis=1)
    states = whole(np.where(within[:, None], observations, 0))
    xs, ys, absent = states[:, XS], states[:, YS], states[:, DOORS] == ABSENT
    doorways = (np.stack([xs, ys], axis=2)[:, :KEY, None] == floor.doors).all(axis=3)  # [n, colours, rooms]
    placed = (doorways.sum(axis=1) == 1).all(axis=1) & (doorways.any(axis=2) != absent).all(axis=1)
    free = ~floor.walls[states[:, X], states[:, Y]] & ~floor.walls[xs[:, KEY:], ys[:, KEY:]].any(axis=1)
    return within & placed & free & (absent == (xs[:, :KEY] == 0)).all(axis=1)
