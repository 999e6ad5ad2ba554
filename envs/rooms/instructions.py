"""The instructions, one for each object, and what they mean in a state. Tests of states give [n, instructions]."""

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import (
    ABSENT,
    CARRYING,
    CLOSED,
    COLOURS,
    DOORS,
    EXIT,
    KEY,
    KEY_COLOUR,
    LOCKED,
    OPEN,
    XS,
    YS,
    Floor,
    X,
    Y,
)

INSTRUCTIONS = (*(f"open the {colour} door" for colour in COLOURS), "pick up the key", "go to the exit")
SILENCE = len(INSTRUCTIONS)  # in place of an instruction, in the whole task


def fulfilled(states: Array) -> Array:
    """Returns which instructions have been carried out."""
    at_exit = (states[:, X] == states[:, XS][:, EXIT]) & (states[:, Y] == states[:, YS][:, EXIT])
    return np.column_stack([states[:, DOORS] == OPEN, states[:, CARRYING] == 1, at_exit])


def possible(states: Array) -> Array:
    """Returns which instructions are unfulfilled, and need no locked door to be opened but one that they name."""
    doors = states[:, DOORS]
    carrying = states[:, CARRYING] == 1
    openable = (doors == CLOSED) | ((doors == LOCKED) & carrying[:, None])
    return np.column_stack([openable, ~carrying, (doors != LOCKED).all(axis=1)])


def obstacle(state: Array, instruction: int) -> str | None:
    """Returns why an instruction is not possible in one state, if it is not."""
    if possible(state[None])[0, instruction]:
        return None
    if instruction == KEY:
        return "I have the key already."
    if instruction == EXIT:
        return f"The exit is behind the {COLOURS[state[KEY_COLOUR]]} door, which is locked."
    return {
        OPEN: "The {} door is open already.",
        LOCKED: "The {} door is locked, and I have no key.",
        ABSENT: "There is no {} door.",
    }[state[DOORS][instruction]].format(COLOURS[instruction])


def target(states: Array) -> Array:
    """Returns [n]: the object to go for, which is the key, then the locked door, then the exit."""
    locked = (states[:, DOORS] == LOCKED).any(axis=1)
    return np.where(locked, np.where(states[:, CARRYING] == 1, states[:, KEY_COLOUR], KEY), EXIT)


def next_instruction(floor: Floor, states: Array) -> Array:
    """Returns the expert's instructions [n]. Each names the target, or first the closed door that it lies behind."""
    wanted = target(states)
    rooms = floor.rooms_of(states)
    room = rooms[np.arange(len(states)), wanted]
    closed = (rooms[:, :KEY] == room[:, None]) & (states[:, DOORS] == CLOSED)
    shut_out = closed.any(axis=1) & (floor.room[states[:, X], states[:, Y]] != room)
    return np.where(shut_out, closed.argmax(axis=1), wanted)


def overseen(floor: Floor, states: Array, proposed: Array) -> Array:
    """Returns [n]: the proposals that the simulated overseer lets pass, and the expert's in place of the others."""
    return np.where(proposed == target(states), proposed, next_instruction(floor, states))


def milestones(floor: Floor, states: Array) -> Array:
    """Returns [n]: how many of the task's four sub-goals have been reached."""
    wanted = target(states)
    # In order: open the key's door, pick up the key, open the locked door, and go to the exit.
    before_target = np.select([wanted == KEY, wanted == EXIT], [1, 3], 2)
    door_in_way = next_instruction(floor, states) != wanted
    return before_target - door_in_way + fulfilled(states)[:, EXIT]
