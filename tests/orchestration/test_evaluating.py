"""Evaluating a run's best weights, and evaluating it on another task."""

import json

import numpy as np
import pytest
from typer.testing import CliRunner

from echelon.cli.main import app
from echelon.orchestration import InputError, load
from echelon.orchestration.config.other_task import on_other_task
from echelon.orchestration.config.overrides import from_pairs
from tests.rigs import REACH, experiment, play, power_cut, tiny_run
from tests.toys import Reach

MIRRORED = "#####\n#.G.#\n#.###\n#..S#\n#####"
POINT = {"lanes": 1, "lane_envs": 1, "steps": 500, "eval_episodes": 1, "flat.steps_per_update": 100}


def eval_command(run, *words):
    result = CliRunner().invoke(app, ["eval", str(run.path), "--json", *map(str, words)])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def point(tmp_path_factory):
    return tiny_run(tmp_path_factory.mktemp("point"), "td3", "PointMaze", POINT)


@pytest.mark.slow
def test_the_best_weights_are_those_of_the_best_evaluation(tmp_path):
    observation, _ = Reach().reset(seed=0)
    seen = []

    def note(evaluation):
        rank = evaluation.outcomes["success"], evaluation.outcomes["return"]
        seen.append((rank, evaluation.steps, evaluation.policy()(observation).tolist()))

    run = tiny_run(tmp_path, "td3", settings={"eval_every": 180, "flat.actor_lr": 0.05}, callback=note)
    _, steps, action = max(seen)
    assert steps < 1080, "the test needs a run whose newest weights are not its best"
    assert run.policy(best=True)(observation).tolist() == action != run.policy()(observation).tolist()
    best = run.evaluate(best=True)
    assert best == eval_command(run, "--best", "--import")
    assert best["trained_steps"] == steps and best["return"] != run.evaluate()["return"]


def test_a_run_without_an_evaluation_has_no_best_weights(tmp_path):
    with power_cut(after=16):
        tiny_run(tmp_path, "td3", settings={"eval_every": 10**6, "checkpoint_seconds": 1e-9})
    with pytest.raises(InputError, match="no evaluation"):
        load(tmp_path, allow_import=True).policy(best=True)


@pytest.mark.slow
def test_a_run_plays_a_drawn_maze_from_a_flag_a_file_or_python(point, tmp_path):
    (tmp_path / "maze.toml").write_text(f'steps = 5\n[task]\nlayout = """\n{MIRRORED}"""')
    goal = {"task.evaluation_goal": [8, 4]}
    drawn = point.evaluate(settings={"task.layout": MIRRORED})
    assert drawn == eval_command(point, "--config", tmp_path / "maze.toml") != point.evaluate()
    assert point.evaluate(settings=goal) == eval_command(point, "--set", "task.evaluation_goal=[8,4]") != drawn
    assert point.evaluate(task="pointmaze") == point.evaluate()


def test_the_task_settings_that_are_not_given_stay_those_of_the_run():
    trained = experiment("td3", REACH, task={"args": {"scale": 2}, "episode_steps": 9})
    moved = on_other_task(trained, None, from_pairs([("task.args.sparse", True)]))
    assert (moved.task_settings.args, moved.task.episode_steps) == ({"scale": 2, "sparse": True}, 9)


def test_an_argument_that_is_given_to_an_evaluation_wins_over_the_runs_own_evaluation_argument():
    trained = experiment("td3", REACH, task={"eval_args": {"scale": 2, "sparse": True}})
    moved = on_other_task(trained, None, from_pairs([("task.args.scale", 3)]))
    assert moved.task_settings.args | moved.task_settings.eval_args == {"scale": 3, "sparse": True}


def test_on_another_maze_the_networks_see_what_they_would_have_seen_in_their_own():
    trained = experiment("td3", "PointMaze", flat={"hidden": [8]})
    rebuilt = experiment("td3", "PointMaze", flat={"hidden": [8]}, task={"layout": MIRRORED})
    moved = on_other_task(trained, None, from_pairs([("task.layout", MIRRORED)]))
    actions = play(moved, envs=1).episodes.columns["action"]
    assert np.array_equal(actions, play(rebuilt, trained.method.behaviours["flat"], envs=1).episodes.columns["action"])
    assert not np.array_equal(actions, play(rebuilt, envs=1).episodes.columns["action"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"task": "AntMaze"},
            r"trained on PointMaze, and do not fit this AntMaze: it has observations of size 30, not",
        ),
        ({"task": "Rooms4"}, "actions from 0 to"),
        ({"task": "PointMase"}, "did you mean"),
        ({"settings": {"flat.noise": 1}}, r"only task\.\* settings"),
        ({"settings": {"task.layout": "###"}}, "needs one S"),
    ],
)
def test_a_task_that_does_not_fit_is_refused_with_what_differs(point, arguments, message):
    with pytest.raises(InputError, match=message):
        point.evaluate(**arguments)
