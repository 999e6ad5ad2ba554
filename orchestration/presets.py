"""Defaults by preset and kind of task. A method takes the entries for which it has a setting.

The settings classes themselves hold `fast` for AntMaze, as far as nothing here says otherwise.
"""

from __future__ import annotations

from typing import Any

from ..envs.robots import Ant, Point

_OWN_REWARD = {"loss": "squared", "normalise": True, "reward": "plain", "reward_scale": 0.3, "relabel": 0}
_OUTSIDE_MOTOR = {
    "steps_per_update": 1,
    "noise": 0.1,
    "target_noise": 0.2,
    "target_noise_clip": 0.5,
    "tau": 0.01,
}

FAMILIES: dict[str, dict[str, Any]] = {
    # In 10 steps the ant hardly leaves the spot. Over a flat agent's long chain of targets, pessimism adds up.
    # High learning rates keep it exploring, and lower ones then make its gait fast enough.
    "ant": {"c_switch": 100, "flat": {"pessimism": 0.25, "refine_after": 1_800_000}},
    "point": {"steps": 200_000, "eval_every": 20_000, "action_range": 1, "high": {"steps_per_update": 12}},
    "rooms": {"steps": 2_000_000, "eval_every": 500_000, "eval_episodes": 1000, "lane_steps": 1000},
    "outside": {
        "steps": 100_000,
        "eval_every": 5000,
        "eval_episodes": 20,
        "lanes": 1,
        "lane_envs": 1,
        "lane_steps": 200,
        "warmup_steps": 10_000,
        "action_range": 1,
        "flat": {**_OWN_REWARD, **_OUTSIDE_MOTOR, "gamma": 0.99, "actor_lr": 5e-4},
        "low": {"normalise": True, "reward_scale": 0.3, **_OUTSIDE_MOTOR, "steps_per_update": 2},
        "high": {**_OWN_REWARD, "steps_per_update": 4, "gamma": 0.9, "noise": 0.3},
    },
}

# On top of "outside", for an environment with goals of its own.
WITH_GOALS: dict[str, Any] = {"warmup_steps": 2000, "flat": {"relabel": 0.5, "noise": 0.2}, "high": {"relabel": 0.5}}

_PAPER_NETWORK = {
    "hidden": [300, 300],
    "layer_norm": False,
    "action_in_second_layer": True,
    "normalise": False,
    "loss": "huber",
    "pessimism": 1,
    "refine_after": 0,
    "batch": 100,
    "actor_lr": 1e-4,
    "tau": 0.005,
    "gamma": 0.99,
    "reward": "plain",
    "relabel": 0,
    "saturation_penalty": 0,
}


def _paper_noise(bound: float) -> dict[str, float]:
    """The paper gives noise in torque or in distance, and networks act within ±1."""
    return {"noise": 1 / bound, "target_noise": 0.2 / bound, "target_noise_clip": 0.5 / bound}


_PAPER_MOTOR = {**_PAPER_NETWORK, **_paper_noise(Ant.gear), "steps_per_update": 1, "reward_scale": 1}

PRESETS: dict[str, dict[str, Any]] = {
    "fast": {},
    "paper": {
        "steps": 10_000_000,
        "inputs": "raw",
        "lanes": 1,
        "lane_envs": 1,
        "lane_steps": 500,
        "c_switch": 10,
        "warmup_steps": 2500,
        "replay_steps": 200_000,
        "action_range": 1,
        "flat": {**_PAPER_MOTOR, "discount_once": True},
        "low": {**_PAPER_MOTOR, "c_rew": 1},
        "high": {
            **_PAPER_NETWORK,
            **_paper_noise(10),
            "steps_per_update": 10,
            "reward_scale": 0.1,
            "gamma_steps": 0,
            "correction": True,
        },
    },
}

_PAPER_POINT_MOTOR = _paper_noise(Point.gear)
# With more torque the ant learns a faster gait, which keeps losing the small block.
_SMALL_BLOCK = {
    "action_range": 0.32,
    "low": {"noise": 0.15},
    "high": {"steps_per_update": 12, "noise": 0.2, "gamma": 0.96},
    "flat": {"gamma": 0.996},
}

# On top of a preset, for one task.
TASKS: dict[tuple[str, str], dict[str, Any]] = {
    # The block is not observed. Only the time tells whether the ant came round it or pushed it ahead.
    ("fast", "AntPush"): {"inputs": "timed", "action_range": 0.5, "high": {"steps_per_update": 12}},
    ("fast", "AntBlock"): _SMALL_BLOCK,
    ("fast", "AntBlockMaze"): _SMALL_BLOCK,
    ("paper", "PointMaze"): {"flat": _PAPER_POINT_MOTOR, "low": _PAPER_POINT_MOTOR, "high": _paper_noise(5)},
}
