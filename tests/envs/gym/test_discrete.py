"""Discrete actions, and the features of grids and text."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

from echelon.envs.gym.features import encoded
from echelon.orchestration import InputError
from tests.rigs import experiment


class Echo(gymnasium.Env):
    """Refuses an action outside its space, and pays the sum of the action's numbers."""

    def __init__(self, actions, observations=None):
        self.action_space = actions
        self.observation_space = observations or Discrete(1)

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.sample(), float(np.sum(action)), True, False, {}


def task_of(function, **settings):
    return experiment("ppo", function, **settings).task


@pytest.mark.parametrize(
    ("space", "paid"),
    [
        (Discrete(3), [0, 1, 2]),
        (Discrete(3, start=-1), [-1, 0, 1]),
        (MultiDiscrete([2, 3], start=[10, 1]), [11, 12, 13, 12, 13, 14]),
        (MultiBinary(2), [0, 1, 1, 2]),
    ],
    ids=str,
)
def test_an_agents_numbers_stand_for_all_of_the_environments_actions(space, paid):
    task = task_of(lambda: Echo(space))
    assert task.actions.count == len(paid)
    with closing(task.make(len(paid))) as envs:
        envs.reset(np.random.default_rng(0), False)
        assert envs.step(np.arange(len(paid)), np.ones(len(paid), bool)).reward.tolist() == paid


@pytest.mark.parametrize(
    ("space", "reason"),
    [(MultiDiscrete([10] * 30), "chooses among at most 1,024"), (Tuple([Discrete(2), Box(0, 1)]), "with a wrapper")],
    ids=["many", "mixed"],
)
def test_other_actions_are_refused_with_the_reason(space, reason):
    with pytest.raises(InputError, match=reason):
        task_of(lambda: Echo(space))


def test_a_method_for_continuous_actions_names_those_that_take_discrete_ones():
    with pytest.raises(InputError, match=r"td3 needs continuous actions.* ppo"):
        experiment("td3", "CartPole-v1")


def test_a_grid_of_a_few_whole_numbers_is_one_hot_and_other_boxes_stay_as_they_are():
    grid = encoded(Box(-1, 1, (1, 2), int), of_minigrid=False)
    assert grid([[-1, 1]]).tolist() == [1, 0, 0, 0, 0, 1]
    with pytest.raises(ValueError, match="outside the bounds"):
        grid([[2, 0]])
    for space in Box(0, 255, (2, 2), np.uint8), Box(0, 3, (4,), int), Box(0, 3, (2, 2)):
        assert encoded(space, of_minigrid=False).size == 4


def test_a_grid_is_only_flattened_where_actions_are_continuous_as_stored_runs_expect():
    assert task_of(lambda: Echo(Box(0, 1), Box(0, 3, (2, 2), int))).observation_size == 4


def test_text_tells_words_and_their_order_apart():
    features = encoded(Dict(order=Text(50)), of_minigrid=False)
    colours = "red", "green", "blue", "purple", "yellow", "grey"
    texts = [f"put the {one} ball near the {other} key" for one in colours for other in colours]
    assert len({features({"order": text}).tobytes() for text in texts}) == len(texts)


def play_minigrid(task, actions):
    with closing(task.make(1)) as envs:
        envs.reset(np.random.default_rng(0), True)
        return [envs.step(np.array([action]), np.ones(1, bool)) for action in actions]


@pytest.mark.slow
def test_minigrid_needs_no_prefix_and_succeeds_at_its_goal_alone():
    from minigrid.wrappers import ActionBonus

    task = experiment("ppo", "minigrid-empty-5x5").task
    assert task.name == experiment("ppo", "minigrid:MiniGrid-Empty-5x5-v0").task.name == "MiniGrid-Empty-5x5-v0"
    steps = play_minigrid(task, [2, 2, 1, 2, 2])
    assert [step.measures["success"][0] for step in steps] == [False] * 4 + [True]
    assert steps[0].state.observation[0, 4 : 4 + 49 * 21].sum() == 49 * 3  # a category for each number of the image

    with_bonus = task_of(lambda: ActionBonus(gymnasium.make("MiniGrid-DistShift1-v0")), task={"accept_faults": True})
    in_lava = play_minigrid(with_bonus, [2, 2])[-1]
    assert in_lava.terminated[0] and in_lava.reward[0] > 0 and not in_lava.measures["success"][0]
