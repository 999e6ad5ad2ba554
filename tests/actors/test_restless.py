"""Turning to another goal after a stall."""

import numpy as np

from echelon.actors.behaviours import Mode
from tests.rigs import experiment, play


class Steady:
    """Pushes the point robot with a fixed force, and stores the goal that it is shown."""

    def __init__(self, force):
        self.force = force

    def begin(self, start):
        return lambda step, state: {"action": np.full((len(state.goal), 2), self.force), "shown": state.goal}


def changes_of_goal(force, stall_steps):
    planned = experiment("td3", "PointMaze", stall_steps=stall_steps)
    behaviour = planned.settings.exploring(Steady(force), planned.task)
    columns = play(planned, behaviour, mode=Mode.EXPLORE, envs=1).episodes.columns
    assert (columns["goal"] == columns["shown"][0]).all(), "the episode keeps the task's goal"
    return (np.flatnonzero(np.diff(columns["shown"][:-1], axis=0).any(axis=1)) + 1).tolist()


def test_a_robot_that_stands_is_shown_another_goal_after_each_stall():
    assert changes_of_goal(force=0, stall_steps=50) == list(range(50, 500, 50))
    assert changes_of_goal(force=0, stall_steps=0) == []


def test_a_robot_keeps_its_goal_while_it_moves():
    assert min(changes_of_goal(force=0.1, stall_steps=50)) > 50  # until it has reached a wall
