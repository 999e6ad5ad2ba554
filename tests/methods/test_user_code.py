"""A user's code repeats as built-in code does, and the user's process is left as it was found."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from echelon.core.errors import unknown
from echelon.learners import TD3
from echelon.methods import PPOMethodSettings, Td3Settings, ppo, td3
from echelon.methods.registry import METHODS
from echelon.methods.user_code import holds_own_code
from echelon.orchestration import InputError, load, train
from echelon.orchestration.config import rehearsal
from tests.rigs import REACH, ROOT, essence, experiment, task_for, tiny, tiny_run

OWN = f"{Path(__file__).with_name('own_methods.py')}:own"


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("own"), OWN, settings={"steps": 720}, collectors=1)


@pytest.fixture
def unusual_torch():
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    torch.set_default_dtype(torch.float64)
    with threadpool_limits(3, "blas"):
        yield
    torch.set_default_dtype(torch.float32)
    torch.set_num_threads(threads)


def process_state():
    with ThreadPoolExecutor(1) as executor:
        threads_of_new_thread = executor.submit(torch.get_num_threads).result()
    return {
        "threads": (torch.get_num_threads(), threads_of_new_thread),
        "blas": [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"],
        "dtype": torch.get_default_dtype(),
        "denormals": (torch.tensor(1e-39, dtype=torch.float32) * 1).item(),
        "generators": (random.getstate(), pickle.dumps(np.random.get_state()), torch.get_rng_state().tolist()),
    }


@pytest.mark.slow
def test_global_generators_repeat_on_several_threads_under_any_torch_settings(tmp_path, undisturbed, unusual_torch):
    again = tiny_run(tmp_path, OWN, settings={"steps": 720}, collectors=3)
    assert again.status["repeatable"]
    assert essence(again) == essence(undisturbed)
    assert again.evaluate() == undisturbed.evaluate()


def test_global_generators_follow_the_seed():
    offsets = [experiment(OWN, REACH, seed=seed).method.behaviours["steps"].offset for seed in (0, 0, 1)]
    assert offsets[0] == offsets[1] != offsets[2]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["hiro", OWN], ids=["built-in", "own"])
def test_the_callers_process_is_left_as_it_was(tmp_path, unusual_torch, method):
    observation, _ = gymnasium.make(REACH).reset(seed=0)
    before = process_state()
    settings = tiny(method, steps=360, **{"task.args.scale": 2})  # a Reach that has not been tried yet
    train(method, REACH, out=tmp_path, settings=settings, in_process=True, progress=False)
    assert process_state() == before
    run = load(tmp_path, allow_import=True)
    run.evaluate(episodes=1)
    assert np.array_equal(run.policy()(observation), run.policy()(observation))
    assert process_state() == before


@pytest.mark.slow
@pytest.mark.parametrize(("method", "task"), [("hiro", REACH), ("options", REACH), ("language", "Rooms4")])
def test_a_default_dtype_of_float64_changes_no_weight(tmp_path, unusual_torch, method, task):
    doubles = tiny_run(tmp_path / "doubles", method, task, settings={"steps": 360, "eval_episodes": 1})
    torch.set_default_dtype(torch.float32)
    singles = tiny_run(tmp_path / "singles", method, task, settings={"steps": 360, "eval_episodes": 1})
    assert essence(doubles) == essence(singles)


@pytest.mark.parametrize("method", METHODS)
def test_a_method_made_of_built_in_parts_passes_the_whole_rehearsal(method):
    planned = experiment(method, task_for(method), **tiny(method))
    rehearsal.rehearse(planned)
    reached = [result for result in rehearsal._rehearsal(planned, disturbed=True).results if "a resume" in result]
    assert len(reached) == 2 * len(planned.method.networks)  # what it publishes, and its state


def test_only_the_parts_with_a_users_code_are_wrapped():
    method = experiment(f"{ROOT}/examples/count_explorer.py:explorer", "PointMaze").method
    assert [holds_own_code(network.view) for network in method.networks.values()] == [True, True]
    assert not holds_own_code(method.behaviours["steps"])
    assert not holds_own_code(method.networks["agent"].algorithm)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("on and off policy", "network own replays table steps, which an on-policy network reads too"),
        ("on policy mix", "network more is on-policy, so its mix must have one table"),
        ("late stage", "network own would sample table shown while that is empty"),
        ("early stage", "network more would sample table steps while that is empty"),
        ("empty stage", "stage shown needs at least 1 episode"),
        ("endless", "the run would never end"),
        ("filled twice", "table steps is filled by a behaviour and by a stage"),
        ("task", 'unknown table or agent "step"; did you mean "steps"'),
        ("column", 'view of network own .* table steps .* unknown column "acton"; did you mean "action"'),
        ("unseeded method", "does not repeat: the first episode of table steps"),
        ("unseeded behaviour", "does not repeat: the first episode of table steps"),
        ("behaviour with memory", "does not repeat: the first episode of table steps"),
        ("unsaved optimiser", "does not repeat: network more after a resume .* its optimiser's state"),
        ("unseeded view", "does not repeat: the first update of network own"),
        ("unseeded algorithm", "does not repeat: the first update of network own"),
    ],
)
def test_a_mistake_in_a_method_is_refused_before_the_start(tmp_path, mistake, message):
    with pytest.raises(InputError, match=message):
        tiny_run(tmp_path / "run", OWN, settings={"mistake": mistake})
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episodes": 10**9}, "episodes must be at least 1 and at most 100,000"),
        ({"episodes": 2.5}, r"evaluate: episodes must be int \| None, not 2.5"),
        ({"seed": "first"}, "evaluate: seed must be int"),
        ({"agent": 3}, "evaluate: agent must be str"),
        ({"video": True}, "evaluate: video must be str"),
    ],
)
def test_a_wrong_argument_to_evaluate_is_refused(undisturbed, arguments, message):
    with pytest.raises(InputError, match=message):
        undisturbed.evaluate(**arguments)


def test_numpys_integers_are_integers(undisturbed):
    assert undisturbed.evaluate(episodes=np.int64(2), seed=np.int64(1)) == undisturbed.evaluate(episodes=2, seed=1)


@pytest.mark.parametrize("arguments", [{"progress": print}, {"in_process": "maybe"}, {"settings": "seed=1"}])
def test_a_wrong_argument_to_train_is_refused(tmp_path, arguments):
    with pytest.raises(InputError, match=f"train: {next(iter(arguments))} must be"):
        train("hiro", REACH, out=tmp_path, **arguments)


@pytest.mark.parametrize(
    ("typed", "hint"), [("rainbow", "the choices are"), ("trpo", "the choices are"), ("td4", 'did you mean "td3"')]
)
def test_only_a_near_miss_gets_a_guess(typed, hint):
    assert hint in unknown("method", typed, METHODS)


def test_many_choices_and_no_near_one_give_no_hint():
    assert unknown("key", "alpha", [f"key{i}" for i in range(50)]) == 'unknown key "alpha"'


def test_state_that_only_the_critics_depend_on_must_be_saved_too(tmp_path):
    class WithCounter(TD3):
        calls = 0

        def critic_loss(self, batch):
            self.calls += 1
            return super().critic_loss(batch) * (-1) ** self.calls

    def mine(settings: Td3Settings, task):
        return td3(settings, task).with_network("flat", algorithm=WithCounter)

    with pytest.raises(InputError, match=r"does not repeat: .*after a resume"):
        train(mine, REACH, out=tmp_path, settings=tiny("td3", **{"flat.policy_delay": 4}), in_process=True)


@pytest.mark.parametrize(
    ("task", "action", "message"),
    [("CartPole-v1", [3], "the actions 0 to 1"), ("Pendulum-v1", [[0.0, 0.0]], "size 2, but .* size 1")],
)
def test_an_action_that_the_task_does_not_have_is_refused(tmp_path, task, action, message):
    class Constant:
        def begin(self, start):
            return lambda step, state: {"action": np.array(action)}

    def mine(settings: PPOMethodSettings, task):
        method = ppo(settings, task)
        return replace(method, behaviours=dict.fromkeys(method.behaviours, Constant()))

    with pytest.raises(InputError, match=message):
        train(mine, task, out=tmp_path, in_process=True)
