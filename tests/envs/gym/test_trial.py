"""Users' environments get the right result, or are refused before the start."""

import json
import sys
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import psutil
import pytest

from echelon.actors.collector import Collector, Role, evaluation_lanes, mean_outcomes
from echelon.orchestration import InputError, load
from echelon.orchestration.config.naming import differences
from echelon.runs.migrations import migrated
from tests.rigs import REACH, Replay, experiment, finish, play, start, tiny_run


def planned(name, **task):
    return experiment("td3", f"tests.quirks:{name}-v0", task=task)


@dataclass
class Pushing:
    force: float

    def begin(self, start):
        return lambda step, state: {"action": np.full((len(start.episodes), 1), self.force, np.float32)}


def evaluated(plan, force=0.0, episodes=6, key=0):
    with closing(Collector({}, {"a": Role(Pushing(force), plan.task)}, {}, plan.settings, [])) as collector:
        (lane,) = evaluation_lanes(plan.task, episodes)
        return collector.evaluate("a", {}, (key,), lane)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["OneWorld", "OneInstance"])
def test_copies_that_cannot_share_a_process_play_as_independent_ones_do(name):
    before = psutil.Process().children()
    plan = planned(name)
    with closing(plan.task.make(2)) as envs, closing(planned("Walk").task.make(2)) as independent:
        seen = []
        for each in (envs, independent):
            each.reset(np.random.default_rng(0), False)
            seen.append(each.step(np.array([[1.0], [-1.0]]), np.ones(2, bool)).state.observation)
    np.testing.assert_array_equal(*seen)
    assert plan.task.repeatable and plan.task.evaluates_in_turn and psutil.Process().children() == before


@pytest.mark.slow
def test_copies_that_disturb_each_other_across_processes_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"several copies.*disturb each other"):
        planned("OneRobot", args={"file": str(tmp_path / "x")})


def test_an_environment_with_its_own_seed_is_evaluated_on_different_episodes():
    plan = planned("OwnSeed")
    first, second = (evaluated(plan, episodes=60, key=key)["return"] for key in (0, 1))
    assert len(set(first)) == 60 and first[0] != second[0] and not plan.task.repeatable


@pytest.mark.parametrize("name", ["Pendulum-v1", "MountainCarContinuous-v0", "HalfCheetah-v5", REACH])
def test_an_ordinary_environment_is_played_side_by_side_in_one_process(name):
    task = experiment("td3", name).task
    assert task.repeatable and not task.evaluates_in_turn and not task.own_limit


@pytest.mark.parametrize(
    ("name", "args", "cause"),
    [
        ("Normalised", {}, "NormalizeObservation.*standardises inputs"),
        ("NormalisedReward", {}, "NormalizeReward"),
        ("Centred", {}, r"\(Centred\).*earlier episodes"),
        ("Cells", {}, "goals must be flat vectors"),
        ("ClipAction", {}, "finite bounds"),
        ("Declared", {"bound": float(np.finfo(np.float32).max)}, "unbounded actions.*finite bounds"),
        ("Declared", {"bound": 1000}, "clips them itself"),
        ("Declared", {"observed": "integers"}, "cannot hold"),
        ("Declared", {"observed": "cell"}, "cannot hold"),
        ("Answers", {"wrong": "four"}, "step gave 4 values, the old gym interface"),
        ("Answers", {"wrong": "reset"}, "reset gave no info, as in the old gym interface"),
        ("Answers", {"wrong": "vector"}, "the reward has 2 values"),
        ("Answers", {"wrong": "none"}, "the reward is None"),
        ("Answers", {"wrong": "info"}, "return a dict"),
        ("WrappedFour", {}, "old gym interface"),
        ("NoSeedArgument", {}, "old gym interface"),
    ],
)
def test_what_would_give_a_wrong_result_is_refused_with_its_cause(name, args, cause):
    with pytest.raises(InputError, match=cause):
        planned(name, args=args)


@pytest.mark.parametrize("name", ["Lambda", "Arrays", "OnMake", "Stacked", "Statistics", "Noisy"])
def test_an_entry_point_may_add_wrappers(name):
    assert evaluated(planned(name))["steps"].tolist() == [20] * 6


def test_ids_and_arguments_are_those_of_gymnasium_make():
    task = experiment("td3", "pendulum", task={"args": {"max_episode_steps": 7}}).task
    assert (task.name, task.episode_steps) == ("Pendulum-v1", 7)
    assert planned("Declared", args={"observed": "narrow"}).task.observation_size == 1


@pytest.mark.slow
@pytest.mark.parametrize("horizon", [1440, 12_000])
def test_an_episode_that_ends_by_itself_is_not_cut(horizon):
    assert evaluated(planned("OwnHorizon", args={"horizon": horizon}), episodes=1)["steps"].tolist() == [horizon]


@pytest.mark.slow
def test_an_end_that_random_actions_miss_is_not_cut_off():
    assert evaluated(planned("FarExit"), force=1, episodes=1)["steps"][0] >= 1200


def test_a_search_for_the_end_that_takes_too_long_asks_for_the_limit(monkeypatch):
    monkeypatch.setattr("echelon.envs.gym.trial.horizon._SEARCH_SECONDS", -1)
    with pytest.raises(InputError, match=r"Set task\.episode_steps"):
        planned("FarExit")


def test_success_at_any_step_is_a_setting():
    assert not evaluated(planned("Gate"))["success"].any()
    assert evaluated(planned("Gate", success_at="any"))["success"].all()


@pytest.mark.parametrize("key", [None, "is_success", "won"])
def test_success_that_is_told_only_on_a_win_counts(key):
    plan = planned("Prize", success=key)
    lost, won = evaluated(plan), evaluated(plan, force=1)
    assert won["success"].all() and mean_outcomes([lost, won])["success"] == 0.5


def test_a_diverged_simulation_ends_its_episode_before_that_step(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes a log
    played = play(planned("Exploding"), envs=1, quota=20)
    assert played.outcomes["diverged"].tolist() == [True, True] and played.outcomes["steps"].tolist() == [14, 14]
    assert not played.episodes.columns["terminated"].any()


@pytest.mark.parametrize("name", ["Fuel", "HalvedGoals", "HalvedSparse", "DoubledGoals", "DoubledSparse"])
def test_no_goal_is_replaced_where_compute_reward_is_not_what_steps_pay(name):
    assert planned(name).settings.flat.relabel == 0
    with pytest.raises(InputError, match=r"relabel must be 0.*compute_reward"):
        experiment("td3", f"tests.quirks:{name}-v0", flat={"relabel": 0.5})


@pytest.mark.parametrize("name", ["Matched", "CountedSparse"])
def test_goals_are_replaced_through_wrappers_that_keep_compute_reward_true(name):
    assert planned(name).settings.flat.relabel == 0.5


def test_a_bonus_that_the_trial_never_earned_stops_the_relabelling(tmp_path):
    plan = experiment("td3", REACH, inputs="raw")
    view = plan.method.networks["flat"].view
    windows = Replay(tmp_path).add(play(plan).episodes).sample(view.cut)
    windows.every["reward"][::20] += 10
    np.testing.assert_array_equal(view(windows, {}, np.random.default_rng(0)).inputs[:, -2:], windows.first["goal"])


def test_a_window_ends_where_its_new_goal_would_have_ended_the_episode(tmp_path):
    flat = {"gamma": 1, "reward_scale": 1}
    plan = experiment("td3", "tests.quirks:Episodic-v0", inputs="raw", c_rew=3, flat=flat)
    view = plan.method.networks["flat"].view
    windows = Replay(tmp_path).add(play(plan).episodes).sample(view.cut)
    rows = view(windows, {}, np.random.default_rng(0))
    reached = (np.linalg.norm(windows.track[:, 1:] - rows.inputs[:, None, -2:], axis=-1) < 0.01).any(axis=1)
    assert 0.1 < reached.mean() < 0.5
    np.testing.assert_array_equal(rows.discount, ~reached)
    np.testing.assert_array_equal(rows.reward, reached)


def test_a_run_that_is_older_than_a_check_opens_and_resumes(tmp_path):
    task, settings = "tests.quirks:Normalised-v0", {"steps": 240, "task.accept_faults": True}
    config = tiny_run(tmp_path, "td3", task, settings).config
    del config["settings"]["task"]["accept_faults"], config["own_limit"], config["goal_doubt"]
    (tmp_path / "run.json").write_text(json.dumps(config))
    assert load(tmp_path, allow_import=True).evaluate()["episodes"] == 3
    assert tiny_run(tmp_path, "td3", task, settings | {"steps": 480}).status["steps"] >= 480


@pytest.mark.slow
def test_a_stored_run_keeps_the_limit_and_the_defaults_that_it_began_with():
    day = planned("OwnHorizon", args={"horizon": 1440})
    older = migrated({key: value for key, value in day.config().items() if key != "own_limit"})
    assert day.as_stored(older).task.step_limit == 1000 and day.as_stored(day.config()) is day
    older = experiment("td3", REACH).config() | {"task": "tests.quirks:Fuel-v0"}
    assert not differences(planned("Fuel"), older)
    assert planned("Fuel").as_stored(older).settings.flat.relabel == 0.5


SCRIPT = """
import subprocess, sys, cloudpickle, gymnasium
from tests import rigs, toys
class Mine(toys.Counter): ...
gymnasium.register("Inner-v0", "__main__:Mine", max_episode_steps=4)
gymnasium.register("Outer-v0", lambda: gymnasium.make("Inner-v0"))
makers = [rigs.experiment("td3", name).task.make for name in ("Inner-v0", "Outer-v0")]
worker = "import pickle, sys; print([len(make(2).copies) for make in pickle.load(sys.stdin.buffer)])"
subprocess.run([sys.executable, "-c", worker], input=cloudpickle.dumps(makers), check=True)
"""


@pytest.mark.slow
def test_what_a_script_registers_can_be_made_in_another_process():
    done = finish(start([sys.executable, "-c", SCRIPT]))
    assert done.stdout == "[2, 2]\n", done.stderr


def test_a_run_whose_task_a_script_registered_says_so(tmp_path):
    config = tiny_run(tmp_path, "td3", settings={"steps": 1}).config
    (tmp_path / "run.json").write_text(json.dumps(config | {"task": "Gone-v0"}))
    with pytest.raises(InputError, match="registered by the script"):
        load(tmp_path, allow_import=True).evaluate()
