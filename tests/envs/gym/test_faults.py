"""Faults of an environment that would silently spoil a score or a run, each beside the like cases that are sound."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict
from gymnasium.wrappers import FrameStackObservation, TransformObservation

from echelon.envs.gym.registration import Registration
from echelon.envs.gym.settings import GymSettings
from echelon.envs.gym.task import gym_task
from echelon.envs.gym.trial.interface import try_interface
from echelon.envs.gym.trial.wrappers import _adapts
from echelon.orchestration import InputError
from tests.quirks import Centred, Noisy, OwnSeed, Walk


@pytest.fixture
def tried(monkeypatch):
    def tried(make, **settings):
        spec = EnvSpec("Tried-v0", lambda: make(), max_episode_steps=20)
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return gym_task(spec.id, GymSettings(**settings))

    return tried


class Tells(Walk):
    def __init__(self, info, beyond=-np.inf):
        self.told, self.beyond = info, beyond

    def info(self):
        return self.told if self.x > self.beyond else {}


def success(task, steps=1):
    with closing(task.make(1)) as envs:
        envs.reset(np.random.default_rng(0), True)
        return [envs.step(np.ones((1, 1)), np.ones(1, bool)) for _ in range(steps)][-1].measures["success"][0]


@pytest.mark.parametrize(
    ("value", "meant"),
    [(1.0, True), (np.True_, True), (np.ones(1), True), (None, False), ({"task": False}, False), ({"task": 1}, True)],
)
def test_success_is_one_truth_value(tried, value, meant):
    task = tried(lambda: Tells({"is_success": value}))
    assert not task.fault and success(task) == meant


@pytest.mark.parametrize("value", [0.25, np.nan, 2, np.zeros(2, bool), {"lift": True}, "False"])
def test_any_other_success_is_a_fault_and_never_counts(tried, value):
    task = tried(lambda: Tells({"success": value}))
    assert 'info["success"] is' in task.fault and "task.success" in task.fault
    assert not success(task)  # as in a stored run


def test_another_key_cures_an_odd_success(tried):
    task = tried(lambda: Tells({"success": 0.25, "won": True}), success="won")
    assert not task.fault and success(task)


def test_an_odd_success_that_the_trial_never_saw_is_an_error(tried):
    task = tried(lambda: Tells({"success": 0.25}, beyond=15))
    with pytest.raises(InputError, match=r'info\["success"\] is 0.25'):
        success(task, steps=20)


class Driven(Walk):
    def __init__(self, low, high, force):
        self.action_space = Box(np.float32(low), np.float32(high))
        self.force = force

    def step(self, action):
        self.x += float(self.force(action))
        return super().step([0])


@pytest.mark.parametrize(
    ("low", "high", "force", "fault"),
    [
        ([0], [1e6], lambda a: a[0].clip(0, 1), "from 0 to 1e+06, but"),
        ([-1e3], [1], lambda a: a[0].clip(-1, 1), "from -1000 to 1, but"),
        ([-1e6] * 2, [1e6] * 2, lambda a: 1e-7 * a[0] + a[1].clip(-1, 1), "in entry 1"),
        ([0], [255], lambda a: a[0] / 255, None),
        ([273], [373], lambda a: a[0].clip(280, 370), None),
        ([-100, -100, -1], [100, 100, 1], lambda a: a[0] * np.sign(a[2]), None),
    ],
)
def test_clipping_is_found_on_one_side_and_in_one_entry(tried, low, high, force, fault):
    found = tried(lambda: Driven(low, high, force)).fault
    assert fault in found if fault else not found


def shifted(shift):
    space = Dict({"place": Box(-np.inf, np.inf, (1,), np.float64)})
    return TransformObservation(Walk(), lambda seen: {"place": shift(seen.astype(np.float64))}, space)


@pytest.mark.parametrize(
    ("shift", "is_lost"),
    [
        (lambda x: x + 5e7, True),
        (lambda x: 1e-4 * x - 2e4, True),
        (lambda x: 1e6 * x + 5e7, False),
        (lambda x: x + 101_325, False),
        (lambda x: 0 * x + 5e7 + 0.1, False),
        (lambda x: 1e-9 * x + 1, False),
    ],
)
def test_a_signal_that_float32_would_round_away_is_a_fault(tried, shift, is_lost):
    fault = tried(lambda: shifted(shift)).fault or ""
    assert ("observation['place']" in fault and "subtract the offset" in fault) if is_lost else not fault


class Unseeded(OwnSeed):
    def __init__(self):
        self.rng = np.random.default_rng()


def unseeded_noise(env):
    rng = np.random.default_rng()
    return TransformObservation(env, lambda seen: seen + rng.random(1, np.float32), None)


@pytest.mark.slow
def test_a_normaliser_is_found_round_an_environment_that_never_repeats(tried):
    assert "(Centred) changes observations" in tried(lambda: Centred(Unseeded())).fault


@pytest.mark.parametrize("wrap", [lambda env: FrameStackObservation(env, 2), unseeded_noise, Noisy])
def test_other_wrappers_round_such_an_environment_pass(wrap):
    spec = EnvSpec("Tried-v0", lambda: wrap(Unseeded()), max_episode_steps=20)
    interface = try_interface(spec.id, Registration(spec, {}, "", {}, {}), limit=20)
    assert not _adapts(interface.spec)
