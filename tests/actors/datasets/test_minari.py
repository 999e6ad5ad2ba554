"""Minari datasets, written here by Minari itself. Its `DataCollector` would need JAX."""

import shutil
import sys
from pathlib import Path

import gymnasium
import h5py
import minari
import numpy as np
import pytest
from gymnasium.vector.utils import concatenate, create_empty_array
from gymnasium.wrappers import RescaleAction
from minari.data_collector import EpisodeBuffer

import echelon.envs  # noqa: F401, which registers the mazes
from echelon.core.storage import locate, write
from echelon.orchestration import InputError
from echelon.replay.episodes import Episodes
from tests.rigs import REACH, experiment, tiny_run
from tests.servers import s3

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and the like


def play(env, seed):
    env.action_space.seed(seed)
    observations, actions, rewards = [env.reset(seed=seed)[0]], [], []
    terminated = truncated = False
    while not (terminated or truncated):
        actions.append(env.action_space.sample())
        observation, reward, terminated, truncated, _ = env.step(actions[-1])
        observations.append(observation)
        rewards.append(reward)
    return observations, actions, rewards, terminated


@pytest.fixture
def record(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))

    def record(env, episodes=2, data_format="hdf5"):
        """Returns the dataset's folder, and each episode's observations, actions, rewards and termination."""
        env = gymnasium.make(env) if isinstance(env, str) else env
        played = [play(env, seed) for seed in range(episodes)]
        space = env.observation_space
        buffers = [
            EpisodeBuffer(
                observations=concatenate(space, seen, create_empty_array(space, len(seen))),
                actions=np.array(actions),
                rewards=rewards,
                terminations=[False] * (len(rewards) - 1) + [terminated],
                truncations=[False] * (len(rewards) - 1) + [not terminated],
            )
            for seen, actions, rewards, terminated in played
        ]
        spaces = {"observation_space": space, "action_space": env.action_space}
        minari.create_dataset_from_buffers("toy/random-v0", buffers, data_format=data_format, **spaces)
        return tmp_path / "minari/toy/random-v0", played

    return record


@pytest.mark.parametrize(
    ("method", "task", "data_format"),
    [
        ("td3", REACH, "hdf5"),
        ("sac", "Pendulum-v1", "arrow"),
        ("dqn", "CartPole-v1", "hdf5"),
        ("dqn", "FrozenLake-v1", "hdf5"),
        pytest.param("td3", "PointMaze", "hdf5", marks=pytest.mark.slow),
    ],
)
def test_episodes_are_read_as_if_they_had_been_played(record, method, task, data_format):
    folder, played = record("echelon/PointMaze-v0" if task == "PointMaze" else task, data_format=data_format)
    planned = experiment(method, task, data=folder, **{"action_range": 1} if method == "td3" else {})
    columns = Episodes.join(list(planned.settings.data.blocks(planned.task))).columns
    states = [planned.task.read(observation) for episode in played for observation in episode[0]]
    np.testing.assert_array_equal(columns["observation"], np.concatenate([state.observation for state in states]))
    np.testing.assert_array_equal(columns["goal"], np.concatenate([state.goal for state in states]))
    steps = columns["remaining"] > 0
    actions = [planned.task.actions.for_environment(action) for action in columns["action"][steps]]
    np.testing.assert_allclose(actions, np.concatenate([episode[1] for episode in played]), atol=1e-6)
    np.testing.assert_allclose(columns["reward"][steps], np.concatenate([episode[2] for episode in played]), 1e-6)
    assert columns["terminated"][~steps].tolist() == [episode[3] for episode in played]


@pytest.mark.slow
def test_a_dataset_trains_the_same_by_id_and_from_a_copy(record, tmp_path):
    folder, _ = record("CartPole-v1", episodes=5)
    copy = shutil.copytree(folder, tmp_path / "copy")
    by_id = tiny_run(tmp_path / "a", "dqn", "CartPole-v1", {"steps": 360, "data": "minari://toy/random-v0"})
    by_uri = tiny_run(tmp_path / "b", "dqn", "CartPole-v1", {"steps": 360, "data": copy.as_uri()}, shards=2)
    assert by_id.config == by_uri.config
    assert by_id.status["weights_sha256"] == by_uri.status["weights_sha256"]
    assert len(set(by_id.status["rows_sampled"]["flat"].values())) == 1


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": (0, 2.5)}, r"an action of 2.5, but Pendulum-v1 has actions from \[-2\] to \[2\]"),
        ({"observations": (3, np.nan)}, "non-finite observation"),
        ({"terminations": (2, True)}, "ends at step 3, yet goes on"),
        ({"terminations": (-1, True), "truncations": (-1, False)}, "mark a time limit in `truncations`"),
    ],
)
def test_wrong_values_are_refused(record, changes, message):
    folder, _ = record("Pendulum-v1", episodes=1)
    with h5py.File(folder / "data/main_data.hdf5", "a") as file:
        for name, (step, value) in changes.items():
            file["episode_0"][name][step] = value
    with pytest.raises(InputError, match=message):
        experiment("td3", "Pendulum-v1", data=folder)


@pytest.mark.parametrize(
    ("env", "task", "message"),
    [
        (lambda: RescaleAction(gymnasium.make("Pendulum-v1"), -1, 1), "Pendulum-v1", r"action space is Box\(-1.0, 1.0"),
        (lambda: RescaleAction(gymnasium.make("Pendulum-v1"), -1, 1), "MountainCarContinuous-v0", r"shape \(3,\), but"),
        (lambda: gymnasium.wrappers.FlattenObservation(gymnasium.make(REACH)), REACH, "but a Dict of"),
        (lambda: "CartPole-v1", "Pendulum-v1", r"action space is Discrete\(2\)"),
    ],
)
def test_other_spaces_are_refused(record, env, task, message):
    folder, _ = record(env(), episodes=1)
    with pytest.raises(InputError, match=message):
        experiment("td3", task, data=folder)


def test_a_missing_dataset_or_extra_is_named(record, monkeypatch):
    folder, _ = record(REACH)
    with pytest.raises(InputError, match="`minari download toy/expert-v0`"):
        experiment("td3", REACH, data="minari://toy/expert-v0")
    monkeypatch.setitem(sys.modules, "minari", None)
    with pytest.raises(InputError, match=r"pip install 'echelon-rl\[minari\]'"):
        experiment("td3", REACH, data=folder)


@pytest.mark.slow
def test_a_dataset_in_a_store_is_the_same_data(record):
    folder, _ = record(REACH, data_format="arrow")
    here = experiment("td3", REACH, data=folder)
    with s3() as uri:
        for file in filter(Path.is_file, folder.rglob("*")):
            write(locate(uri("toy")) / str(file.relative_to(folder)), file.read_bytes())
        there = experiment("td3", REACH, data=uri("toy"))
    assert there.config() == here.config()
    assert there.settings.data.summary(there.task) == here.settings.data.summary(here.task)
