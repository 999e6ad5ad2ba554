"""TD3 with a bonus for places where it has seldom been: echelon train count_explorer.py:explorer PointMaze"""

from dataclasses import replace

import numpy as np

from echelon.learners import Network, NetworkSettings, Tally, TaskSteps
from echelon.orchestration import Agent, FlatAgentSettings, Method, flat_agent

SIDE = 64  # of a grid of unit squares round the start


class ExplorerSettings(FlatAgentSettings):
    bonus: float = 1.0  # a setting of its own, so `--set bonus=3` works


def cell(observation):
    x, y = np.floor(observation[:, :2] + SIDE / 2).astype(int).clip(0, SIDE - 1).T
    return x * SIDE + y


def explorer(settings: ExplorerSettings, task) -> Method:
    class WithBonus(TaskSteps):
        def __call__(self, windows, weights, rng):
            rows = super().__call__(windows, weights, rng)
            visits = weights["visits"]["counts"][cell(windows.last["observation"])]
            return rows._replace(reward=rows.reward + settings.bonus / np.sqrt(1 + visits))

    behaviour, agent = flat_agent(settings, task, "agent", mix={"steps": 1})
    agent = replace(agent, view=WithBonus(**vars(agent.view)))
    tally = Tally(cell, SIDE * SIDE)  # counts one sampled row for each step, and publishes the counts
    visits = Network(NetworkSettings(batch=100, steps_per_update=100), tally, {"steps": 1}, tally.algorithm)
    return Method(
        behaviours={"steps": behaviour},
        learners={"explorer": {"visits": visits, "agent": agent}},
        agents={"agent": Agent(behaviour, table="steps")},
    )
