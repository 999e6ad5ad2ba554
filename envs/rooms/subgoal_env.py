"""The sub-goal environment, for any Gymnasium program."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from echelon.envs.rooms.floor import STATE_SIZE, WIDTH, Action
from echelon.envs.rooms.instructions import INSTRUCTIONS
from echelon.envs.rooms.tasks import SubgoalEnvs
from echelon.envs.task import State


class SubgoalEnv(gymnasium.Env[dict[str, Any], Any]):
    """One sub-goal an episode, on training layouts, or with `evaluation=True` on held-out ones.

    An observation holds the instruction's number, and `info["instruction"]` its sentence. A `Text` space would not
    do: Gymnasium's async vectors garble it, and Stable-Baselines3 rejects it.
    """

    def __init__(self, name: str = "Rooms6", hold: int = 0, evaluation: bool = False, render_mode: None = None) -> None:
        self._envs = SubgoalEnvs(name, hold, least_hold=0, n=1)
        self._evaluation = evaluation
        state = spaces.Box(0, WIDTH - 1, (STATE_SIZE,), np.float32)
        self.observation_space = spaces.Dict({"observation": state, "instruction": spaces.Discrete(len(INSTRUCTIONS))})
        self.action_space = spaces.Discrete(len(Action.ALL))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        state = self._envs.reset(self.np_random, self._evaluation)
        return _observation(state), _info(state)

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        if action not in Action.ALL:
            raise ValueError(f"an action is a whole number from 0 to {Action.DONE}, not {action!r}")
        step = self._envs.step(np.array(action).reshape(1), np.ones(1, bool))
        info = _info(step.state) | {"is_success": bool(step.measures["success"][0])}
        return _observation(step.state), float(step.reward[0]), bool(step.terminated[0]), bool(step.truncated[0]), info


def _observation(state: State) -> dict[str, Any]:
    return {"observation": state.observation[0], "instruction": np.int64(state.goal[0, 0])}


def _info(state: State) -> dict[str, Any]:
    return {"instruction": INSTRUCTIONS[int(state.goal[0, 0])]}
