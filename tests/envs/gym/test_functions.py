"""Tasks that are functions, and tasks with other arguments in evaluation."""

from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from PIL import Image

from echelon.orchestration import InputError
from echelon.orchestration.config.functions.tasks import register_task
from tests.rigs import experiment, tiny_run


def task_name(function):
    return register_task(function)[0]


@pytest.mark.slow
def test_closures_partials_and_arrays_count():
    def with_gravity(g):
        return lambda: gymnasium.make("Pendulum-v1", g=g)

    functions = [with_gravity(g) for g in (1, 2, np.zeros(5000), np.eye(5000, 1, -2500)[:, 0])]
    functions += [partial(gymnasium.make, "Pendulum-v1", g=g) for g in (1, 2)]
    assert len(set(map(task_name, functions))) == len(functions)
    assert task_name(with_gravity(1)) == task_name(functions[0])


def test_what_is_no_function_of_an_environment_is_refused():
    with pytest.raises(InputError, match="a function that makes an environment"):
        task_name(gymnasium.make("CartPole-v1"))
    with pytest.raises(InputError, match=r"must return one gymnasium\.Env"):
        experiment("ppo", task_name(lambda: None))


def test_evaluations_alone_get_the_eval_args():
    settings = {"args": {"g": 0, "max_episode_steps": 3}, "eval_args": {"max_episode_steps": 5}}
    task = experiment("td3", "Pendulum-v1", task=settings).task
    assert task.step_limit == 5
    with closing(task.make(1)) as envs:
        for evaluation, length in (False, 3), (True, 5), (False, 3):
            first = envs.reset(np.random.default_rng(0), evaluation)
            steps = [envs.step(np.zeros((1, 1)), np.ones(1, bool)) for _ in range(length)]
            assert [step.truncated[0] for step in steps] == [False] * (length - 1) + [True]
            assert steps[-1].state.observation[0, 2] == first.observation[0, 2]  # no gravity changes the speed


@pytest.mark.parametrize(
    ("args", "reason"),
    [({"map_name": "8x8"}, "16 observed values .* 64 observed values"), ({"slipery": 1}, "with task.eval_args, ")],
)
def test_eval_args_that_an_agent_could_not_be_evaluated_with_are_refused(args, reason):
    with pytest.raises(InputError, match=reason):
        experiment("ppo", "FrozenLake-v1", task={"eval_args": args})


@pytest.mark.slow
def test_a_function_that_sets_its_own_render_mode_is_filmed_with_the_eval_args(tmp_path):
    from minigrid.envs import EmptyEnv

    name = task_name(lambda size=5: EmptyEnv(size, max_steps=10, render_mode="rgb_array"))
    run = tiny_run(tmp_path, "ppo", name, {"steps": 1, "task.eval_args.size": 12})
    assert run.policy()(EmptyEnv(5).reset()[0]) in range(7)
    run.video(tmp_path / "large.gif")
    assert Image.open(tmp_path / "large.gif").height > 12 * 32  # MiniGrid draws a cell 32 pixels high


def test_an_evaluations_argument_may_be_a_table():
    task = task_name(lambda options=None: gymnasium.make("CartPole-v1"))
    planned = experiment("ppo", task, task={"eval_args": {"options": {"Wind": 2}}})
    assert planned.task_settings.eval_args == {"options": {"Wind": 2}}
