"""What MiniGrid's environments do not declare: their ids, the categories in their grids, and their success."""

import importlib
import sys
from typing import Any, SupportsFloat

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Space

_ID_PREFIXES = ("minigrid-", "babyai-")
_LARGEST_IN_CELL = (10, 5, 3)  # its object, its colour, and its state or the agent's direction


def register_if_named(env_id: str) -> bool:
    """Registers MiniGrid's environments if the id looks like one of theirs, and returns whether it does."""
    is_named = env_id.lower().startswith(_ID_PREFIXES)
    if is_named:
        importlib.import_module("minigrid")
    return is_named


def is_minigrid(env: gymnasium.Env[Any, Any]) -> bool:
    module = sys.modules.get("minigrid.minigrid_env")
    return module is not None and isinstance(env.unwrapped, module.MiniGridEnv)


def shows_cells(env: gymnasium.Env[Any, Any]) -> bool:
    """Returns whether the environment is MiniGrid's, and its grids hold the codes of cells and not pixels."""
    if not is_minigrid(env):
        return False
    observation = env.reset(seed=0)[0]
    image = np.asarray(observation.get("image", ()) if isinstance(observation, dict) else observation)
    return image.shape[-1:] == (len(_LARGEST_IN_CELL),) and bool(((image >= 0) & (image <= _LARGEST_IN_CELL)).all())


def is_mission(space: Space[Any]) -> bool:
    module = sys.modules.get("minigrid.core.mission")
    return module is not None and isinstance(space, module.MissionSpace)


def with_true_bounds(grid: Box) -> Box:
    """Returns the space of a grid of cells, which MiniGrid declares as if it held pixels."""
    if grid.shape[-1] != len(_LARGEST_IN_CELL):
        return grid
    return Box(0, np.broadcast_to(_LARGEST_IN_CELL, grid.shape), grid.shape, np.uint8)


class _ReportsSuccess(gymnasium.Wrapper[Any, Any, Any, Any]):
    """MiniGrid ends an episode with a positive reward if its mission is done, and in no other case."""

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        success = terminated and float(reward) > 0
        return observation, reward, terminated, truncated, {"is_success": success, **info}


def with_success(env: gymnasium.Env[Any, Any]) -> gymnasium.Env[Any, Any]:
    """Adds `is_success` to the info of a MiniGrid environment, beneath any wrapper that might change its reward."""
    if not isinstance(env, gymnasium.Wrapper):
        return _ReportsSuccess(env)
    env.env = with_success(env.env)
    return env
