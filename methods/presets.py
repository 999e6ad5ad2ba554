"""What each preset changes for the methods with continuous actions.

`fast` changes nothing: it is the settings classes' own defaults, under those of the kind of task. `paper` has the
values of Nachum et al. (2019). A method takes the keys that it has, and a test fails on a key that no method has.
"""

from echelon.envs.kind import Defaults
from echelon.envs.mazes.kind import paper_noise
from echelon.envs.mazes.robots import Ant

_PAPER_NETWORK = {
    "hidden": [300, 300],
    "layer_norm": False,
    "action_in_second_layer": True,
    "normalise": False,
    "loss": "huber",
    "pessimism": 1,
    "refine_after": 0,
    "average_steps": 0,
    "batch": 100,
    "actor_lr": 1e-4,
    "tau": 0.005,
    "gamma": 0.99,
    "reward": "plain",
    "relabel": 0,
    "saturation_penalty": 0,
}
_PAPER_SUBGOAL_RANGE = 10  # the farthest that a subgoal lies along each axis
# For a network whose actions drive the motors.
_PAPER_MOTOR = {**_PAPER_NETWORK, **paper_noise(Ant.gear), "steps_per_update": 1, "reward_scale": 1}

PRESETS: dict[str, Defaults] = {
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
        "subgoal_range": 1,
        "stall_steps": 0,
        "flat": {**_PAPER_MOTOR, "discount_once": True},
        "low": {**_PAPER_MOTOR, "c_rew": 1, "symmetry": False, "lean_cost": 0},
        "high": {
            **_PAPER_NETWORK,
            **paper_noise(_PAPER_SUBGOAL_RANGE),
            "steps_per_update": 10,
            "reward_scale": 0.1,
            "gamma_steps": 0,
            "correction": True,
        },
    },
}
