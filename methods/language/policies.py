"""What the controller and the generator see of a state of the rooms, and how they run without torch."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import (
    ABSENT,
    AHEAD,
    CARRYING,
    COLOURS,
    DIRECTION,
    DOORS,
    EXIT,
    KEY,
    MOVES,
    OBJECTS,
    WIDTH,
    XS,
    YS,
    Floor,
    X,
    Y,
    ahead,
)
from echelon.envs.rooms.instructions import INSTRUCTIONS
from echelon.policies.mlp import Arrays, NumpyMLP

VALUE, END, OUTPUTS = len(MOVES), len(MOVES) + 1, len(MOVES) + 2  # the controller's, after the moves' logits
SHARPNESS = 4  # on the attention's logits, so that it settles as fast as the other layers do
ATTENTION = "attention."
_TIRING = 0.25  # off a move's logit, for each time that it was made in the same place under the same instruction

VOCABULARY = sorted({word for text in INSTRUCTIONS for word in text.split()})
NAMES = [VOCABULARY.index(name) for name in (*COLOURS, "key", "exit")]  # each object's word
_WORDS = np.array([[word in text.split() for word in VOCABULARY] for text in (*INSTRUCTIONS, "")], np.float32)
_DOOR = np.eye(4, 3, dtype=np.float32)  # open, closed, locked
_KIND = np.eye(3, dtype=np.float32)[[0] * KEY + [1, 2]]  # door, key, exit


class Scene(NamedTuple):
    """The controller's inputs. The query picks among the objects, and what it picks joins the rest."""

    query: Array  # [n, words + 1]
    objects: Array  # [n, objects, features]
    own: Array  # [n, features]


def scene(floor: Floor, states: Array, instruction: Array) -> Scene:
    """Each object and its nearest door as the agent sees them, its place, what lies in its way, and the words."""
    x, y, direction = (states[:, [entry]].astype(np.intp) for entry in (X, Y, DIRECTION))
    xs, ys = np.hstack([states[:, XS], x]), np.hstack([states[:, YS], y])  # the objects, then the agent
    cells = xs * floor.height + ys
    nearest, rooms = floor.nearest.take(cells), floor.room.take(cells)

    def seen(xs: Array, ys: Array) -> Array:
        return _sights().take((direction * 2 * WIDTH + xs - x + WIDTH) * 2 * WIDTH + ys - y + WIDTH, axis=0)

    door_states = np.take_along_axis(floor.door_states(states), nearest, axis=1)
    doors = [seen(floor.doors[:, 0].take(nearest), floor.doors[:, 1].take(nearest)), _DOOR.take(door_states, axis=0)]
    here = np.stack([rooms == rooms[:, -1:], nearest == nearest[:, -1:]], axis=2)
    # The offset of an object beyond another door would only lure the agent into a wall.
    things = np.concatenate([*doors, seen(xs, ys) * here[:, :, 1:], here], axis=2, dtype=np.float32)
    query = np.hstack([_WORDS[instruction], states[:, [CARRYING]]], dtype=np.float32)
    place = _places(floor).take(cells[:, -1] * 4 + direction[:, 0], axis=0)
    own_door = things[:, -1, : sum(part.shape[2] for part in doors)]
    return Scene(query, things[:, :-1], np.hstack([query, place, own_door, ahead(states)[2][:, KEY:]]))


@cache
def _sights() -> Array:
    """By direction and offset: how far ahead and to the right it is, on which sides, and whether it is at hand."""
    direction, dx, dy = np.indices((4, 2 * WIDTH, 2 * WIDTH)).reshape(3, -1) - [[0], [WIDTH], [WIDTH]]
    ahead_x, ahead_y = AHEAD[direction].T
    front, right = dx * ahead_x + dy * ahead_y, dy * ahead_x - dx * ahead_y
    sides = [front > 0, front < 0, right > 0, right < 0, (front == 1) & (right == 0), abs(front) + abs(right) == 1]
    return np.column_stack([front / 6, right / 6, *sides]).astype(np.float32)


@cache
def _places(floor: Floor) -> Array:
    """By cell and direction: the column, the row within a room, the direction, and whether a wall is ahead."""
    x, y, direction = np.indices((WIDTH, floor.height, 4)).reshape(3, -1)
    wall = floor.walls[(x + AHEAD[direction, 0]) % WIDTH, (y + AHEAD[direction, 1]) % floor.height]
    return np.column_stack([np.eye(WIDTH)[x, 1:-1], np.eye(6)[y % 6], np.eye(4)[direction], wall]).astype(np.float32)


def candidates(states: Array) -> Array:
    """The generator's inputs [n, objects, features]: what each is, and how near to the agent, key and exit."""
    xs, ys = states[:, XS], states[:, YS]
    marks = [(states[:, X], states[:, Y]), *((xs[:, thing], ys[:, thing]) for thing in (KEY, EXIT))]
    offsets = np.stack(
        [abs(own - other[:, None]) for mark in marks for own, other in zip((xs, ys), mark, strict=True)], 2
    )
    doors = np.pad(states[:, DOORS], ((0, 0), (0, OBJECTS - KEY)), constant_values=ABSENT)
    carrying = np.broadcast_to(states[:, CARRYING, None, None], (*xs.shape, 1))
    kinds = np.broadcast_to(_KIND, (*xs.shape, 3))
    return np.concatenate([kinds, _DOOR[doors], carrying, 4 / (4 + offsets)], axis=2, dtype=np.float32)


def present(states: Array) -> Array:
    """[n, objects]."""
    return states[:, XS] > 0


class Controller:
    def __init__(self, floor: Floor, arrays: Arrays) -> None:
        self._floor, self._layers = floor, NumpyMLP(arrays)
        self._attention = NumpyMLP({n.removeprefix(ATTENTION): a for n, a in arrays.items() if ATTENTION in n})

    def outputs(self, states: Array, instruction: Array) -> Array:
        """[n, OUTPUTS]."""
        query, objects, own = scene(self._floor, states, instruction)
        logits = SHARPNESS * self._attention.outputs(query)[0]
        shares = np.exp(logits - logits.max(axis=1, keepdims=True))
        attended = (shares[:, None] @ objects)[:, 0] / shares.sum(axis=1, keepdims=True)
        return self._layers.outputs(np.hstack([own, attended]))[0]


class Likeliest:
    """Picks the controller's likeliest move in each of n episodes, but tires of one that it has made there before.

    Where two moves are about as likely, as in turning round, it could otherwise undo each by the other for ever.
    """

    def __init__(self, n: int) -> None:
        self._made = np.zeros((n, len(_WORDS), WIDTH, WIDTH, 4, len(MOVES)), np.uint8)

    def __call__(self, rows: Array, states: Array, instruction: Array, outputs: Array) -> Array:
        """MiniGrid's actions for the episodes `rows`, whose states, instructions and outputs are given."""
        place = rows, instruction, states[:, X], states[:, Y], states[:, DIRECTION]
        move = (outputs[:, :VALUE] - _TIRING * self._made[place]).argmax(axis=1)
        self._made[*place, move] += 1
        return MOVES[move]


class Generator:
    """Scores every object with the same weights, and names the best."""

    def __init__(self, arrays: Arrays) -> None:
        self._layers = NumpyMLP(arrays)

    def __call__(self, states: Array) -> Array:
        inputs = candidates(states)
        scores = self._layers.outputs(inputs.reshape(-1, inputs.shape[2])).reshape(-1, OBJECTS)
        return np.where(present(states), scores, -np.inf).argmax(axis=1)
