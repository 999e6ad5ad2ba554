"""The rooms in MiniGrid itself. Only the observation is ours: the whole state, with no mission sentence."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from minigrid.core.grid import Grid
from minigrid.core.world_object import Door, Goal, Key, Wall
from minigrid.envs import LockedRoomEnv

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import (
    ABSENT,
    CARRYING,
    COLOURS,
    DIRECTION,
    DOORS,
    EPISODE_STEPS,
    EXIT,
    FLOORS,
    KEY,
    KEY_COLOUR,
    LOCKED,
    OPEN,
    STATE_SIZE,
    WIDTH,
    XS,
    YS,
    X,
    Y,
)
from echelon.envs.rooms.split import evaluation_states, held_out, training_states


class RoomsEnv(LockedRoomEnv):  # type: ignore[misc]
    """The whole task as a Gymnasium environment, on training layouts, or with `evaluation=True` on held-out ones."""

    def __init__(self, name: str = "Rooms6", evaluation: bool = False, **options: Any) -> None:
        super().__init__(WIDTH, EPISODE_STEPS, **options)
        self.floor = FLOORS[name]
        self._evaluation = evaluation
        self.height = self.floor.height
        self.observation_space = Box(0, WIDTH - 1, (STATE_SIZE,), np.float32)

    def load(self, state: Array) -> None:
        """Puts the agent and the objects where a state has them."""
        values = state.astype(int).tolist()
        wall = Wall()
        self.grid = Grid(self.width, self.height)
        self.grid.grid = [wall if there else None for there in self.floor.walls.T.flat]
        doors = [
            Door(colour, is_open=door == OPEN, is_locked=door == LOCKED)
            for colour, door in zip(COLOURS, values[DOORS], strict=True)
        ]
        key = Key(COLOURS[values[KEY_COLOUR]])
        self.carrying = key if values[CARRYING] else None
        for thing, x, y in zip([*doors, key, Goal()], values[XS], values[YS], strict=True):
            if x and thing is not self.carrying:  # an absent door has x = 0
                self.put_obj(thing, x, y)
        self.agent_pos = (values[X], values[Y])
        self.agent_dir = values[DIRECTION]
        self._index_objects()

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated, info | {"is_success": terminated}

    def gen_obs(self) -> Array:
        state = self._fixed.copy()
        state[: CARRYING + 1] = *self.agent_pos, self.agent_dir, self.carrying is not None
        state[XS.start + KEY], state[YS.start + KEY] = self.agent_pos if self.carrying else self._key.cur_pos
        state[DOORS] = [door.encode()[2] if door else ABSENT for door in self._doors]
        return state

    def _gen_grid(self, width: int, height: int) -> None:
        if self._evaluation:
            self.load(evaluation_states(self.floor, self.np_random, 1)[0])
        elif height == width:
            self._gen_minigrid_training_layout()
        else:  # MiniGrid lays out six rooms whatever the height
            self.load(training_states(self.floor, self.np_random, 1)[0])

    def _gen_minigrid_training_layout(self) -> None:
        self.carrying = None
        while True:
            super()._gen_grid(self.width, self.height)
            self._index_objects()
            if not held_out(self._fixed[None])[0]:
                return

    def _index_objects(self) -> None:
        """Finds the doors and the key in the grid, and notes the entries of the state that an episode keeps."""
        self._fixed = np.zeros(STATE_SIZE, np.float32)
        self._key: Any = self.carrying
        self._doors: list[Any] = [None] * len(COLOURS)
        for cell, thing in enumerate(self.grid.grid):
            if thing and thing.type != "wall":
                number = {"door": COLOURS.index(thing.color), "key": KEY, "goal": EXIT}[thing.type]
                thing.cur_pos = cell % self.width, cell // self.width
                self._fixed[XS.start + number], self._fixed[YS.start + number] = thing.cur_pos
                if number < KEY:
                    self._doors[number] = thing
                elif number == KEY:
                    self._key = thing
        self._fixed[KEY_COLOUR] = COLOURS.index(self._key.color)
