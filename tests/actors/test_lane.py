import numpy as np
import pytest

from echelon.actors.behaviours import Mode, Start
from echelon.actors.lane import play_lane
from tests.rigs import experiment, play

COUNTER = "tests.toys:Counter-v0"


def test_a_reused_array_is_stored_step_by_step_and_no_transition_joins_two_episodes():
    columns = play(experiment("td3", COUNTER), envs=2, quota=20).episodes.columns
    step, mark = columns["observation"].reshape(6, 5, 2).transpose(2, 0, 1)
    assert (step == [0, 1, 2, 3, 4]).all()  # the last is the true last observation, and not a reset
    assert (mark == mark[:, :1]).all() and len(set(mark[:, 0])) == 6
    assert columns["reward"].tolist() == [1, 2, 4, 8, 0] * 6
    assert columns["remaining"].tolist() == [4, 3, 2, 1, 0] * 6


@pytest.mark.parametrize(("ends_after", "terminated"), [(2, [0, 0, 1]), (4, [0, 0, 0, 0, 1]), (9, [0] * 5)])
def test_a_time_limit_is_not_a_termination(ends_after, terminated):
    played = play(experiment("td3", COUNTER, task={"args": {"ends_after": ends_after}}), envs=1)
    assert played.episodes.columns["terminated"].tolist() == terminated


def test_episodes_of_a_batch_may_end_at_different_times():
    played = play(experiment("td3", "InvertedPendulum-v5"), mode=Mode.WARM_UP, envs=8)
    steps, columns = played.outcomes["steps"], played.episodes.columns
    assert len(set(steps)) > 1
    assert columns["remaining"].tolist() == [left for length in steps for left in range(length, -1, -1)]
    assert (played.outcomes["return"] == steps - 1).all()  # it pays 1 for each step but the fall
    assert ((np.abs(columns["observation"][:, 1]) > 0.2) == columns["terminated"]).all()


def test_a_diverged_simulation_ends_its_episode_and_its_jump_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log file
    planned = experiment("td3", "PointMaze")
    envs = planned.task.make(2)

    class RightwardsThenBroken:
        def begin(self, start):
            def act(step, state):
                if step == 30:
                    envs.physics.qvel[0] = 1e30
                return {"action": np.float32([[1, 0]] * 2)}

            return act

    start = Start({}, Mode.EXPLORE, np.random.default_rng(0), range(2))
    played = play_lane(planned.task, envs, RightwardsThenBroken(), start, 1)
    assert played.outcomes["steps"].tolist() == [30, 500]
    assert played.outcomes["diverged"].tolist() == [True, False]
    assert (np.diff(played.episodes.columns["observation"][:31, 0]) > 0).all()
    assert not played.episodes.columns["terminated"].any()
