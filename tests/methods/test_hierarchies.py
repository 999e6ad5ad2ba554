"""Hierarchies of any depth: what each level stores, and what it is taught."""

from dataclasses import replace

import gymnasium
import numpy as np
import pytest

from echelon.actors import Hierarchical, Mode
from echelon.actors.policy import Policy
from echelon.learners import HighSettings, LowSettings, Network, NetworkSettings, ObservationPairs, load_model
from echelon.methods import Level, MiddleSettings, hierarchy
from echelon.orchestration import InputError
from tests.actors.helpers import by_episode
from tests.learners.views.rigs import RAW, distance, taught
from tests.rigs import REACH, Replay, experiment, initial_weights, play

HIGH = Level("high", HighSettings(), period=35, reach=8)
MIDDLE = Level("middle", MiddleSettings(), period=7, reach=2)
LOW = Level("low", LowSettings())
TURN = np.float32([[0, 1], [-1, 0]])


def planned_with(*levels, task="PointMaze", networks=None, **settings):
    planned = experiment("hiro", task, **settings)
    return replace(planned, method=hierarchy(planned.settings, planned.task, levels, networks))


def curved(observation):
    x, y = observation[:, :2].T
    return np.column_stack([x + y, np.sin(x), y * y / 10])


class Linear:
    """An algorithm that publishes a linear embedding: twice the x and y."""

    def __init__(self, network, setup):
        self.inputs, _ = network.view.sizes

    def publish(self):
        return {"w0": 2 * np.eye(self.inputs, 2, dtype=np.float32)[None], "b0": np.zeros((1, 1, 2), np.float32)}


def with_embedding(*levels, **settings):
    task = experiment("hiro", "PointMaze").task
    embedding = Network(NetworkSettings(), ObservationPairs(task, 2), {"hrl": 1}, Linear)
    return planned_with(*levels, networks={"embedding": embedding}, **settings)


def drifted(weights):
    """The embedding turned by a right angle, and moved."""
    embedding = weights["embedding"]
    return weights | {"embedding": {"w0": embedding["w0"] @ TURN, "b0": embedding["b0"] + 3}}


def test_each_of_four_levels_has_its_own_subgoals_and_decisions():
    top = Level("top", HighSettings(), period=70, space=curved, reach=3)
    planned = planned_with(top, replace(HIGH, settings=MiddleSettings()), MIDDLE, LOW)
    columns = by_episode(play(planned, mode=Mode.WARM_UP))
    observations, step = columns["observation"], np.arange(500)
    in_curved = np.stack([curved(episode) for episode in observations])
    for suffix, period, reach, positions in [
        (".top", 70, 3, in_curved),
        (".high", 35, 8, observations[..., :2]),
        ("", 7, 2, observations[..., :2]),
    ]:
        subgoal = columns[f"subgoal{suffix}"]
        place = positions + subgoal
        assert (columns[f"decision{suffix}"] == (step % period == 0)).all()
        np.testing.assert_allclose(place, place[:, step - step % period], atol=1e-4)
        assert np.abs(subgoal[:, ::period]).max() == reach


def test_each_level_is_taught_what_it_saw_and_did_at_its_own_decisions(tmp_path):
    """Without noise or relabelling, a level's network gives the action of each of its rows from that row's inputs."""
    exact = {"noise": 0, "relabel": 0}
    levels = [replace(level, settings=type(level.settings)(**exact)) for level in (HIGH, MIDDLE, LOW)]
    planned = planned_with(*levels, action_range=0.5)
    weights = initial_weights(planned)
    for arrays in weights.values():
        arrays["w2"] *= 100
    for level in levels:
        windows, rows = taught(tmp_path, planned, level.name, weights, Mode.EXPLORE, rows=500)
        steps = np.rint(1000 * windows.first["observation"][:, planned.task.clock])
        assert np.gcd.reduce(steps.astype(int)) == level.period
        assert rows.action.std() > 0.01
        np.testing.assert_allclose(load_model(weights[level.name]).actions(rows.inputs)[0], rows.action, atol=1e-4)


@pytest.mark.parametrize("space", [None, curved], ids=["position", "function"])
def test_a_middle_level_is_paid_for_nearing_its_relabelled_subgoal(tmp_path, space):
    middle = replace(MIDDLE, settings=MiddleSettings(gamma=0.5, reward_scale=3), hindsight=0.2)
    windows, rows = taught(tmp_path, planned_with(replace(HIGH, space=space), middle, LOW, **RAW), "middle")
    locate = space or (lambda observation: observation[:, :2])
    before, after, later = (locate(each["observation"]) for each in (windows.first, windows.last, windows.later))
    size = before.shape[1]
    subgoal, next_subgoal = rows.inputs[:, -size:], rows.next_inputs[:, -size:]
    assert set(windows.steps) == {7, 500 % 7}
    assert (subgoal == windows.first["subgoal.high"]).all(axis=1).mean() == pytest.approx(0.5 * 0.8, abs=0.04)
    assert (distance(before + subgoal, later) < 1e-4).mean() == pytest.approx(0.2, abs=0.04)
    np.testing.assert_allclose(before + subgoal, after + next_subgoal, atol=1e-4)
    np.testing.assert_allclose(rows.reward, 3 * (distance(subgoal, 0) - distance(next_subgoal, 0)), atol=1e-4)
    np.testing.assert_array_equal(rows.discount, 0.5)
    np.testing.assert_array_equal(rows.action, windows.first["subgoal"] / 2)


def test_a_middle_levels_n_step_return_counts_its_decisions(tmp_path):
    middle = replace(MIDDLE, settings=MiddleSettings(gamma=0.5, c_rew=3, reward="plain", reward_scale=1, relabel=0))
    windows, rows = taught(tmp_path, planned_with(HIGH, middle, LOW), "middle")
    assert dict(zip(windows.steps, rows.discount, strict=True)) == {21: 0.125, 17: 0.125, 10: 0.25, 3: 0.5}
    place = windows.first["observation"][:, :2] + windows.first["subgoal.high"]
    left = distance(windows.track[:, 1:], place[:, None])
    counted = np.arange(3) * 7 < windows.steps[:, None]
    np.testing.assert_allclose(rows.reward, -(left * counted) @ [1, 0.5, 0.25], rtol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("level", "below", "column", "reach"), [("high", "middle", "subgoal.high", 8), ("middle", "low", "subgoal", 2)]
)
def test_the_correction_keeps_any_levels_subgoal_until_the_level_below_changes(tmp_path, level, below, column, reach):
    high = replace(HIGH, settings=HighSettings(correction=True), space=curved)
    middle = replace(MIDDLE, settings=MiddleSettings(correction=True, noise=0))
    planned = planned_with(high, middle, replace(LOW, settings=LowSettings(noise=0)))
    weights = initial_weights(planned)
    for name in ("middle", "low"):
        weights[name]["w2"] *= 100
    windows, rows = taught(tmp_path, planned, level, weights, Mode.EXPLORE, rows=100)
    np.testing.assert_allclose(reach * rows.action, windows.first[column], atol=1e-4)
    weights[below]["w0"] *= -1
    changed = planned.method.networks[level].view(windows, weights, np.random.default_rng(0))
    assert (distance(changed.action, rows.action) > 0.01).mean() > 0.5


def test_rewards_in_a_learned_space_are_those_of_todays_weights(tmp_path):
    low = replace(LOW, settings=LowSettings(c_rew=1))
    planned = with_embedding(replace(HIGH, space="embedding"), low, **RAW)
    windows, _ = taught(tmp_path, planned, "low")
    rows = planned.method.networks["low"].view(windows, drifted(initial_weights(planned)), np.random.default_rng(0))
    moved = 2 * (windows.last["observation"] - windows.first["observation"])[:, :2] @ TURN
    subgoal = rows.inputs[:, -2:]
    np.testing.assert_allclose(rows.next_inputs[:, -2:], subgoal - moved, atol=1e-4)
    np.testing.assert_allclose(rows.reward, 5 * (distance(subgoal, 0) - distance(subgoal, moved)), atol=1e-3)


@pytest.mark.parametrize("window", [3, 7, 10])
def test_a_reached_subgoal_points_at_the_same_observation_after_the_space_drifts(tmp_path, window):
    planned = with_embedding(replace(HIGH, space="embedding", period=7, reach=50, window=window), LOW)
    weights = initial_weights(planned)
    windows, rows = taught(tmp_path, planned, "high")
    np.testing.assert_allclose(50 * rows.action, windows.first["subgoal.high"], atol=1e-3)  # nothing has drifted

    last_held = np.arange(len(windows.steps)), np.minimum(windows.steps, 7) - 1
    windows.every["subgoal.high"][last_held] = 0
    moved = (windows.every["observation"][last_held] - windows.first["observation"])[:, :2]
    rows = planned.method.networks["high"].view(windows, drifted(weights), np.random.default_rng(0))
    np.testing.assert_allclose(50 * rows.action, 2 * moved @ TURN, atol=1e-3)


def test_a_task_without_a_position_takes_a_function_and_a_level_takes_inputs_of_its_own(tmp_path):
    high = replace(HIGH, settings=HighSettings(reward="plain", relabel=0), period=2, space=lambda seen: seen[:, :1])
    low = replace(LOW, inputs=lambda observation, subgoal: np.hstack([subgoal, subgoal, subgoal]))
    planned = experiment("td3", "tests.toys:Counter-v0")
    planned = replace(planned, method=hierarchy(planned.settings, planned.task, [high, low]))
    _, rows = taught(tmp_path, planned, "low")
    assert planned.method.networks["low"].view.sizes == (3, 2)
    np.testing.assert_array_equal(rows.inputs[:, :2], rows.inputs[:, 1:])


def test_observation_pairs_lie_so_many_steps_apart_within_one_episode(tmp_path):
    planned = experiment("td3", "tests.toys:Counter-v0")
    view = ObservationPairs(planned.task, outputs=5, steps=2)
    rows = view(Replay(tmp_path).add(play(planned).episodes).sample(view.cut), {}, None)
    (step, mark), (next_step, next_mark) = rows.observation.T, rows.next_observation.T
    np.testing.assert_array_equal([next_step, next_mark], [np.minimum(step + 2, 4), mark])
    assert (rows.later_observation[:, 0] > step).all()


def test_a_policy_tells_the_places_that_its_levels_head_for():
    planned = planned_with(replace(HIGH, space=curved), MIDDLE, LOW)
    weights = initial_weights(planned)
    for arrays in weights.values():
        arrays["w2"] *= 100
    policy = Policy(planned.task, planned.method.behaviours["hrl"], weights)
    env = gymnasium.make("echelon/PointMaze-v0")
    observation, _ = env.reset(seed=0)
    assert policy.subgoal is None
    places = []
    for step in range(70):
        action = policy(observation)
        assert list(policy.subgoals) == ["high", "middle"]
        np.testing.assert_array_equal(policy.subgoal, policy.subgoals["middle"])
        np.testing.assert_allclose(policy.positions["high"], curved(observation["observation"][None])[0], atol=1e-5)
        if step % 7 == 0:
            assert 0 < np.abs(policy.subgoal - observation["observation"][:2]).max() <= 2 + 1e-5
        places.append(policy.subgoals)
        observation, *_ = env.step(action)
    assert [len({tuple(each[level]) for each in places}) for level in ("high", "middle")] == [2, 10]
    policy.reset()
    assert policy.subgoal is None


def test_a_flat_policy_has_no_subgoal():
    planned = experiment("td3", REACH)
    policy = Policy(planned.task, planned.method.behaviours["flat"], initial_weights(planned))
    policy(gymnasium.make(REACH).reset(seed=0)[0])
    assert policy.subgoal is None and policy.subgoals == {}


def test_nesting_that_would_mix_up_subgoals_is_refused():
    planned = experiment("hiro", "PointMaze")
    two = planned.method.behaviours["hrl"]
    space = planned.task.subgoals
    for high, low, options in [(two.high, two, {}), (two.high, two, {"name": "top"}), (two, two.low, {})]:
        with pytest.raises(InputError, match="hierarchy"):
            play(planned, Hierarchical(high, low, space, 20, **options))

    class Wrapped:
        begin = two.begin

    with pytest.raises(InputError, match="under one name"):
        play(planned, Hierarchical(two.high, Wrapped(), space, 20))
    columns = play(planned, Hierarchical(two.high, two, space, 20, "top", own_columns=True)).episodes.columns
    assert columns["decision"].sum() == 2 * columns["decision.top"].sum()


def test_nesting_that_is_refused_for_training_still_acts_as_a_stored_run_needs():
    planned = experiment("hiro", "PointMaze")
    two = planned.method.behaviours["hrl"]
    mixed = Hierarchical(two.high, two, planned.task.subgoals, 20)
    apart = Hierarchical(two.high, two, planned.task.subgoals, 20, "top", own_columns=True)
    played = [play(planned, each, mode=Mode.EVALUATE, envs=1) for each in (mixed, apart)]
    np.testing.assert_array_equal(*[each.episodes.columns["action"] for each in played])


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ([LOW], "at least two Levels"),
        (["high", "low"], "at least two Levels"),
        ([LOW, HIGH], "level low cannot have LowSettings"),
        ([HIGH, replace(HIGH, name="other"), LOW], "level other cannot have HighSettings"),
        ([HIGH, MIDDLE], "middle is the lowest"),
        ([HIGH, MIDDLE, MIDDLE, LOW], 'called "middle"'),
        ([HIGH, replace(MIDDLE, period=10), LOW], "every 35 steps, which must be a multiple of the 10"),
        ([replace(HIGH, period=0), LOW], "period of level high"),
        ([replace(HIGH, period=2.5), LOW], "period of level high"),
        ([replace(HIGH, reach=-1), LOW], "reach of level high"),
        ([replace(HIGH, hindsight=0.5), LOW], "high is the top one"),
        ([HIGH, replace(LOW, hindsight=2)], "hindsight of level low"),
        ([HIGH, replace(LOW, window=2)], "only the top level has a window"),
        ([replace(HIGH, space=curved, reach=None), LOW], "give it a reach"),
        ([replace(HIGH, space="encoder"), LOW], 'unknown network "encoder"'),
        ([replace(HIGH, space=[0, 1]), LOW], "must be a function of NumPy arrays"),
        ([replace(HIGH, space=lambda seen: seen[:2]), LOW], r"for n = 3 it gave the shape \[2, "),
        ([replace(HIGH, space=lambda seen: seen[:, 99]), LOW], "it failed: IndexError"),
        ([HIGH, replace(LOW, inputs=lambda seen, subgoal: subgoal[:, 0])], "the inputs of level low must turn"),
    ],
)
def test_levels_that_do_not_fit_together_are_refused(levels, message):
    with pytest.raises(InputError, match=message):
        planned_with(*levels)
