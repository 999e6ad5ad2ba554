"""The expert's shortest paths, by a breadth-first search that steps the simulator."""

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import (
    ABSENT,
    CARRYING,
    DIRECTION,
    DOORS,
    EXIT,
    KEY,
    MOVES,
    OPEN,
    WIDTH,
    Action,
    Floor,
    X,
    Y,
)
from echelon.envs.rooms.simulator import advance

_SEARCH_BATCH = 64  # searches at once. More would leave the CPU's cache


def shortest_paths(floor: Floor, first: Array) -> list[list[int]]:
    """Returns the actions that take each of the episodes' first states to the exit soonest."""
    paths = []
    for start in range(0, len(first), _SEARCH_BATCH):
        paths += _search(floor, first[start : start + _SEARCH_BATCH])
    return paths


def _search(floor: Floor, first: Array) -> list[list[int]]:
    """Searches from all first states at once, one level of the search trees at a time."""
    rooms = floor.rooms_of(first)
    # Only the key's door and the exit's are worth opening, in that order, so a count tells which are open.
    useless = (rooms[:, :KEY] != rooms[:, [KEY]]) & (rooms[:, :KEY] != rooms[:, [EXIT]]) & (first[:, DOORS] != ABSENT)
    shape = (len(first), WIDTH, floor.height, 4, 2, 3)  # episode, x, y, direction, carrying, open doors
    seen = np.zeros(np.prod(shape), bool)
    states = first
    episodes = np.arange(len(first))  # of each state
    levels: list[Array] = []  # for each state of a level, parent × moves + move
    ends: dict[int, tuple[int, int]] = {}  # by episode: the level, and the same number for its last step
    while len(states):
        episodes = episodes.repeat(len(MOVES))
        states, exited = advance(floor, states.repeat(len(MOVES), axis=0), np.tile(MOVES, len(states)))
        for origin in np.flatnonzero(exited).tolist():
            ends.setdefault(episodes[origin], (len(levels), origin))
        opened = states[:, DOORS] == OPEN
        wasteful = (opened & useless[episodes]).any(axis=1)
        solved = np.isin(episodes, list(ends))
        wanted = np.flatnonzero(~(wasteful | solved))
        parts = episodes[wanted], *states[wanted][:, [X, Y, DIRECTION, CARRYING]].T, opened[wanted].sum(axis=1)
        codes, firsts = np.unique(np.ravel_multi_index(parts, shape), return_index=True)
        levels.append(wanted[firsts[~seen[codes]]])
        seen[codes] = True
        states, episodes = states[levels[-1]], episodes[levels[-1]]
    return [_retraced(levels, *ends[episode]) for episode in range(len(first))]


def _retraced(levels: list[Array], last: int, origin: int) -> list[int]:
    """Returns a path's actions, by following parents back from its last step."""
    path = [Action.FORWARD]
    for level in reversed(levels[:last]):
        origin = level[origin // len(MOVES)]
        path.append(int(MOVES[origin % len(MOVES)]))
    return path[::-1]
