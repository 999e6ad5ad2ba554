"""The sub-goal environment, for any Gymnasium program."""

from __future__ import annotations

import string
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ..task import State
from .floor import STATE_SIZE, WIDTH, Action
from .instructions import INSTRUCTIONS
from .tasks import Errands


class SubgoalEnv(gymnasium.Env[dict[str, Any], Any]):
    def __init__(self, name: str = "Rooms6", hold: int = 0, evaluation: bool = False, render_mode: None = None) -> None:
        self._errands, self._evaluation = Errands(name, hold, 0, 1), evaluation
        text = spaces.Text(max(map(len, INSTRUCTIONS)), charset=string.ascii_lowercase + " ")
        state = spaces.Box(0, WIDTH - 1, (STATE_SIZE,), np.float32)
        self.observation_space = spaces.Dict({"observation": state, "instruction": text})
        self.action_space = spaces.Discrete(len(Action.ALL))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        super().reset(seed=seed)
        return _observation(self._errands.reset(self.np_random, self._evaluation)), {}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, dict[str, Any]]:
        step = self._errands.step(np.array([action]), np.ones(1, bool))
        info = {"is_success": bool(step.measures["success"][0])}
        return _observation(step.state), float(step.reward[0]), bool(step.terminated[0]), bool(step.truncated[0]), info


def _observation(state: State) -> dict[str, Any]:
    return {"observation": state.observation[0], "instruction": INSTRUCTIONS[int(state.goal[0, 0])]}
