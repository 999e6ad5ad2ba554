import numpy as np
import pytest

from echelon.actors.behaviours import Mode
from echelon.actors.collector import LaneSpec, evaluation_lanes
from echelon.orchestration.training.workers import make_collector
from echelon.replay.log import read_log
from tests.rigs import REACH, Replay, experiment, initial_weights


def collected(folder, planned, calls):
    folder.mkdir()
    replay, weights = Replay(folder), initial_weights(planned)
    collector = make_collector(planned, replay.shards)
    for table, round, lane in calls:
        collector.collect(LaneSpec(table, round, lane, Mode.WARM_UP, first_key=0), weights)
    logs = replay.shards[0].worker.seal()
    return {(table, key): episodes.columns for table, _, path in logs for key, episodes in read_log(path)}


@pytest.mark.parametrize("task", ["AntMaze", REACH])
def test_a_lane_does_not_depend_on_what_its_collector_played_before(tmp_path, task):
    planned = experiment("hiro", task, lanes=2, lane_envs=1, lane_steps=1)
    alone = collected(tmp_path / "a", planned, [("hrl", 1, 1)])["hrl", 3]
    after = collected(tmp_path / "b", planned, [("hrl", 0, 0), ("hrl", 1, 1)])["hrl", 3]
    np.testing.assert_equal(alone, after)


def test_no_two_seeds_tables_rounds_lanes_or_environments_play_the_same_episode(tmp_path):
    calls = [(table, round, lane) for table in ("shadow", "hrl") for round in (0, 1) for lane in (0, 1)]
    starts, actions = [], []
    for seed in (0, 1):
        planned = experiment("shadow", REACH, lanes=2, lane_envs=2, lane_steps=1, seed=seed)
        for columns in collected(tmp_path / str(seed), planned, calls).values():
            starts += map(bytes, columns["observation"][::31])
            actions += map(bytes, columns["action"].reshape(2, -1))
    assert len(set(starts)) == len(set(actions)) == 32


def test_an_evaluation_has_exactly_its_episodes_and_each_is_another():
    planned = experiment("td3", REACH)
    collector, weights = make_collector(planned, []), initial_weights(planned)
    lanes = evaluation_lanes(planned.task, 60)
    returns = [collector.evaluate("flat", weights, ("k",), lane)["return"] for lane in lanes]
    assert len(set(np.concatenate(returns))) == 60
