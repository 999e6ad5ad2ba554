import numpy as np
import pytest

from echelon.actors.behaviours import Mode
from tests.actors.helpers import by_episode, constant
from tests.rigs import experiment, initial_weights, play


def members_acting(planned, network, mode, high=None, envs=40):
    """Each of five members is made to give an action of its own, which shows who acted."""
    marks = np.float32([-0.2, -0.1, 0, 0.1, 0.2])
    weights = constant(initial_weights(planned), network, np.arctanh(marks)[:, None].repeat(2, axis=1))
    columns = by_episode(
        play(planned, weights=constant(weights, "high", [high]) if high else weights, mode=mode, envs=envs)
    )
    np.testing.assert_allclose(columns["action"][..., 0], marks[columns["member"]], atol=1e-6)
    return columns["member"]


@pytest.mark.slow
def test_the_ensemble_switches_uniformly_and_is_evaluated_evenly_without_switching():
    planned = experiment("switching-ensemble", "PointMaze", c_switch=20, flat={"noise": 0})
    member = members_acting(planned, "ensemble", Mode.EXPLORE).reshape(40, 25, 20)
    assert (member == member[..., :1]).all()
    np.testing.assert_allclose(np.bincount(member.ravel()) / member.size, 0.2, atol=0.04)
    assert (member[:, 1:] != member[:, :-1]).mean() == pytest.approx(0.8, abs=0.04)
    evaluated = members_acting(planned, "ensemble", Mode.EVALUATE, envs=10)
    assert (evaluated.T == [0, 1, 2, 3, 4] * 2).all()


@pytest.mark.slow
def test_options_are_picked_every_ten_steps_greedily_half_of_the_time():
    planned, values = experiment("options", "PointMaze", flat={"noise": 0}), [20, 20, 20, 21, 20]
    member = members_acting(planned, "options", Mode.EXPLORE, values).reshape(40, 50, 10)
    assert (member == member[..., :1]).all()
    np.testing.assert_allclose(np.bincount(member.ravel()) / member.size, [0.1, 0.1, 0.1, 0.6, 0.1], atol=0.03)
    assert (members_acting(planned, "options", Mode.EVALUATE, values, envs=2) == 3).all()


@pytest.mark.slow
def test_explore_exploit_gives_a_fifth_of_its_turns_to_the_explorer_and_evaluates_the_exploiter_alone():
    planned = experiment("explore-exploit", "PointMaze", flat={"noise": 0}, low={"noise": 0})
    weights = constant(constant(initial_weights(planned), "explore", [[1e-3, 0]]), "exploit", [[0, 0]])
    columns = by_episode(play(planned, weights=weights, envs=100))
    exploring = columns["action"][..., 0] != 0
    assert (exploring == columns["exploring"]).all() and (exploring == exploring[:, ::10].repeat(10, axis=1)).all()
    assert exploring.mean() == pytest.approx(0.2, abs=0.02)
    # The robot all but stands still, so x′ = 0.2x + N(0, 2.5²), clipped to ±5, shows in the stored subgoals.
    before, after = columns["subgoal"][:, :-10:10].ravel(), columns["subgoal"][:, 10::10].ravel()
    assert np.polyfit(before, after, 1)[0] == pytest.approx(0.2 * 0.95, abs=0.03)
    assert (after - 0.2 * before).std() == pytest.approx(2.4, abs=0.1)
    (agent,) = planned.method.agents.values()
    assert not by_episode(play(planned, agent.behaviour, weights, Mode.EVALUATE))["action"].any()
