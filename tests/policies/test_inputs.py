import numpy as np
import pytest

from echelon.policies.inputs import aligned, direction, low_inputs, task_inputs
from tests.rigs import experiment


def heeded(inputs, task):
    """The observation entries that change a network's inputs."""
    rng = np.random.default_rng(0)
    observation, goal = rng.normal(size=(1, task.observation_size)), rng.normal(size=(1, 2))
    moved = inputs(observation + np.eye(task.observation_size), goal.repeat(task.observation_size, axis=0))
    return set(np.flatnonzero(np.abs(moved - inputs(observation, goal)).max(axis=1) > 1e-4))


def test_a_direction_says_how_far_and_which_way():
    np.testing.assert_allclose(direction(np.array([[2.0, -2], [0, 0]]), 10), [[0.2, -0.2, 4 / 3, -4 / 3], [0] * 4])


@pytest.mark.parametrize(("name", "block"), [("AntMaze", set()), ("AntBlock", {30, 31})])
def test_each_level_sees_its_own_part_and_a_flat_agent_sees_both(name, block):
    task = experiment("hiro", name).task
    low, high = low_inputs(task, "scaled"), task_inputs(task, "scaled", motor=False)
    assert heeded(low, task) == set(range(2, 29))
    assert heeded(high, task) == {0, 1} | block
    assert heeded(task_inputs(task, "scaled", motor=True), task) == set(range(29)) | block
    assert heeded(low_inputs(task, "raw"), task) == set(range(2, task.observation_size))
    assert [heeded(each, task) for each in aligned(low, high)] == [heeded(low, task), heeded(high, task)]


def test_timed_inputs_add_the_time_for_agents_that_pursue_the_task():
    task = experiment("hiro", "AntPush").task
    assert heeded(task_inputs(task, "timed", motor=False), task) == {0, 1, 29}
    assert heeded(task_inputs(task, "timed", motor=True), task) == set(range(30))
    assert heeded(low_inputs(task, "timed"), task) == set(range(2, 29))
