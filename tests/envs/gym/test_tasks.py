import numpy as np
import pytest

from echelon.envs.spaces import to_bounds
from echelon.orchestration import InputError
from tests.rigs import REACH, experiment, play


def test_uneven_action_bounds_are_reached_exactly():
    task = experiment("td3", "tests.toys:Counter-v0").task
    for action, expected in (([-1, 1], [2, 0]), ([1, -1], [5, -0.1]), ([0, 0], [3.5, -0.05])):
        assert (to_bounds(np.array(action), task.actions.low, task.actions.high) == np.float32(expected)).all()


@pytest.mark.slow
def test_a_task_that_never_ends_gets_our_limit(monkeypatch):
    monkeypatch.setattr("echelon.envs.gym.trial.horizon.ENDLESS_STEPS", 2000)
    assert play(experiment("td3", "tests.toys:Endless-v0"), envs=1).outcomes["steps"].tolist() == [1000]
    assert play(experiment("td3", REACH, task={"episode_steps": 45}), envs=1).outcomes["steps"].tolist() == [45]


def test_subgoals_take_their_size_from_the_goal_space():
    small, large = (experiment("hiro", REACH, task={"args": {"scale": scale}}).task for scale in (0.01, 100))
    assert small.subgoals.reach == pytest.approx(0.01, rel=0.3)
    assert large.subgoals.reach == pytest.approx(100, rel=0.3)


def test_goal_methods_need_a_position_where_there_are_no_goals():
    with pytest.raises(InputError, match=r"task.position=\[0,1\]"):
        experiment("hiro", "Pendulum-v1")
    with pytest.raises(InputError, match="entry 3, but Pendulum-v1 has entries 0 to 2"):
        experiment("hiro", "Pendulum-v1", task={"position": [3]})
    assert experiment("hiro", "Pendulum-v1", task={"position": [0, 1]}).task.subgoals.position == (0, 1)


@pytest.mark.parametrize("name", [REACH, "tests.toys:OneGoalAtATime-v0"])
def test_other_goals_are_scored_by_the_environment(name):
    reward = experiment("td3", name).task.goals.reward
    np.testing.assert_allclose(reward(np.zeros((2, 3, 2)), np.array([[[3, 4]], [[0, 1]]])), [[-5] * 3, [-1] * 3])


def test_a_wrong_success_key_is_refused():
    with pytest.raises(InputError, match='did you mean "is_success"'):
        experiment("td3", REACH, task={"success": "is_sucess"})
    with pytest.raises(InputError, match='unknown key of info "sucess"'):
        experiment("td3", "Pendulum-v1", task={"success": "sucess"})


def test_success_that_is_told_only_at_the_end_is_found():
    assert play(experiment("td3", "tests.toys:Laconic-v0"), envs=1).outcomes["success"].tolist() == [True]


def test_goals_are_not_relabelled_where_the_reward_needs_the_steps_info():
    assert experiment("td3", "tests.toys:Laconic-v0").settings.flat.relabel == 0
    with pytest.raises(InputError, match="relabel must be 0"):
        experiment("td3", "tests.toys:Laconic-v0", flat={"relabel": 0.5})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "repeatable"),
    {
        "InvertedPendulum-v5": True,
        REACH: True,
        "tests.toys:Unseeded-v0": False,
        "tests.toys:GlobalRandom-v0": False,
    }.items(),
)
def test_only_an_environment_that_follows_its_seed_alone_is_repeatable(name, repeatable):
    assert experiment("td3", name).task.repeatable == repeatable


@pytest.mark.parametrize("given", [{"task.args.scale": {"a": 1}}, {"task": {"args": {"scale": {"a": 1}}}}])
def test_an_argument_that_is_a_table_reaches_the_environment_whole(given):
    with pytest.raises(InputError, match=r"failed when it was tried.*'dict'"):
        experiment("td3", REACH, **given)


@pytest.mark.parametrize(
    ("kind", "reason"),
    {
        "unbounded": "finite bounds",
        "image": "not images",
        "sequence": "fixed number",
    }.items(),
)
def test_an_unsupported_space_is_refused_with_the_reason(kind, reason):
    with pytest.raises(InputError, match=reason):
        experiment("td3", "tests.toys:Spaces-v0", task={"args": {"kind": kind}})


def test_a_compute_reward_that_gives_nan_is_refused_by_name(monkeypatch):
    monkeypatch.setattr("tests.toys.Reach.compute_reward", lambda *_: np.nan)
    with pytest.raises(InputError, match="the compute_reward of Reach-v0 gave a non-finite reward"):
        experiment("td3", "tests.toys:Reach-v0")
