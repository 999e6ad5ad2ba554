"""Tasks that are functions, and tasks with other arguments in evaluation."""

import re
import subprocess
import sys
from contextlib import closing
from functools import partial

import cloudpickle
import gymnasium
import numpy as np
import pytest
from PIL import Image

from echelon.envs.registry import task_name
from echelon.orchestration import InputError
from tests.rigs import ROOT, experiment, tiny_run

CELL = """
import gymnasium
GRAVITY = 3
WORDS = {"up", "down", "left"}

class Scaled(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / 2 if "up" in WORDS else reward

def make():
    return Scaled(gymnasium.make("Pendulum-v1", g=GRAVITY))
"""


def name_in_cell(source):
    cell = {"__name__": "__main__"}
    exec(source, cell)
    return task_name(cell["make"])


@pytest.mark.parametrize(("old", "new"), [("= 3", "= 4"), ("/ 2", "/ 3"), ("Pendulum", "Acrobot"), ("left", "right")])
def test_a_function_that_does_something_else_is_another_task(old, new):
    assert name_in_cell(CELL.replace(old, new)) != name_in_cell(CELL)


def test_a_comment_or_an_unrelated_name_changes_nothing():
    assert name_in_cell(f"# A comment.\nother = 1\n{CELL}") == name_in_cell(CELL)


def test_closures_partials_and_arrays_count():
    def with_gravity(g):
        return lambda: gymnasium.make("Pendulum-v1", g=g)

    functions = [with_gravity(g) for g in (1, 2, np.zeros(5000), np.eye(5000, 1, -2500)[:, 0])]
    functions += [partial(gymnasium.make, "Pendulum-v1", g=g) for g in (1, 2)]
    assert len(set(map(task_name, functions))) == len(functions)
    assert task_name(with_gravity(1)) == task_name(functions[0])


@pytest.mark.slow
def test_another_process_finds_the_same_name_and_needs_no_import_to_make_the_task(tmp_path, monkeypatch):
    (tmp_path / "gone.py").write_text(CELL)
    monkeypatch.syspath_prepend(tmp_path)
    name = task_name(__import__("gone").make)
    pickled = cloudpickle.dumps(experiment("td3", name).task)
    program = f"""{CELL}
import pickle, sys
from echelon.envs.registry import task_name
print(task_name(make), pickle.load(sys.stdin.buffer).make(1).copies[0].env.unwrapped.g)
"""
    result = subprocess.run([sys.executable, "-c", program], input=pickled, capture_output=True, timeout=60)
    assert result.stdout.decode().split() == [name, "3"], result.stderr


@pytest.mark.slow
def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/tasks.md").read_text(), re.S)
    brief = "steps=1, lane_steps=100, eval_episodes=1, in_process=True, progress=False"
    exec(program.replace('steps="20k"', brief), {"__name__": "__main__"})
    assert capsys.readouterr().out.startswith("function/strong_cartpole-")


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
