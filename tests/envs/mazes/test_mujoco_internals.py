"""The contract with MuJoCo's private names. A new release of MuJoCo that breaks it fails here."""

import mujoco
import numpy as np

from echelon.envs.mazes.batch import MazeBatch
from echelon.envs.mazes.maze import MAZES
from echelon.envs.mazes.model import build_model
from echelon.envs.mazes.mujoco_internals import TimersOff, timer_callback, timers_off


def is_timed():
    model = build_model(MAZES["AntMaze"])
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data)
    return data.timer[mujoco.mjtTimer.mjTIMER_STEP].duration > 0


def test_mujocos_private_callback_still_turns_its_timers_off():
    """If this fails, the symbol has moved, and the mazes are a tenth slower."""
    with timers_off:
        with timers_off:  # as a second thread would
            assert not is_timed()
        assert not is_timed()
    assert is_timed()


def test_a_maze_steps_untimed_and_leaves_the_callers_timers_running(monkeypatch):
    batch = MazeBatch(MAZES["AntMaze"], 1)
    batch.reset(np.random.default_rng(0), evaluation=True)
    batch.step(np.zeros((1, 8)), np.ones(1, bool))
    assert is_timed()
    timed = []
    monkeypatch.setattr("mujoco.batch.Batch.step", lambda *_: timed.append(is_timed()))
    batch.step(np.zeros((1, 8)), np.ones(1, bool))
    assert timed == [False]


def test_mujoco_still_steps_if_the_callback_has_moved():
    with TimersOff(timer_callback("moved")):
        assert is_timed()
