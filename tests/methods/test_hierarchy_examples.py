"""The manual's hierarchies learn, and keep the guarantees."""

import re

import numpy as np
import pytest

from echelon.orchestration import load, train
from tests.rigs import REACH, ROOT, essence, tiny, tiny_run

pytestmark = pytest.mark.slow

BLOCKS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/hierarchies.md").read_text(), re.S)
THREE_LEVELS = f"{ROOT}/examples/three_levels.py:three_levels"
LEARNED_SPACE = f"{ROOT}/examples/learned_space.py:learned_space"
EVERYTHING = f"{ROOT}/tests/methods/own_hierarchy.py:four_levels"
SMALL = {"low.hidden": [64, 64], "high.hidden": [64, 64], "low.steps_per_update": 4}
# An episode of Reach has only 30 steps, so three levels need short periods and horizons.
BRIEF_LEVELS = {"high_period": 4, "middle_period": 2, "high.gamma": 0.5, "middle.gamma": 0.3, "low.gamma": 0.7}
THREE_SMALL = SMALL | BRIEF_LEVELS | {"middle.hidden": [64, 64], "steps": 6000}


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("method", "settings"),
    [(THREE_LEVELS, THREE_SMALL), (LEARNED_SPACE, SMALL | {"steps": 9000})],
    ids=["three", "learned"],
)
def test_the_examples_learn_to_reach_a_goal(tmp_path, method, settings):
    """The goal lies in any direction and well away, so an untrained agent scores 0."""
    run = train(method, REACH, out=tmp_path, settings=settings, in_process=True, progress=False)
    assert run.evaluate(episodes=50)["success"] >= 0.7


def test_any_depth_and_space_gives_the_same_weights_after_a_resume_and_on_any_placement(tmp_path):
    whole = tiny_run(tmp_path / "whole", EVERYTHING, collectors=1, shards=1)
    assert whole.status["updates"] == {"embedding": 108, "low": 135, "middle": 54, "upper": 54, "high": 135}

    spread = tiny_run(tmp_path / "spread", EVERYTHING, collectors=3, shards=2)
    assert essence(spread) == essence(whole)

    tiny_run(tmp_path / "resumed", EVERYTHING, settings={"steps": 720}, shards=3)
    resumed = tiny_run(tmp_path / "resumed", EVERYTHING, collectors=1, shards=2)
    assert resumed.status["weights_sha256"] == whole.status["weights_sha256"]

    policy = load(tmp_path / "resumed", allow_import=True).policy()
    policy(dict.fromkeys(["observation", "achieved_goal", "desired_goal"], np.zeros(2)))
    assert [(name, len(place)) for name, place in policy.subgoals.items()] == [("high", 2), ("upper", 1), ("middle", 3)]


def test_the_manuals_code_runs(tmp_path, monkeypatch):
    three_levels, function_space, learned_space, plotting = BLOCKS
    assert three_levels == (ROOT / "examples/three_levels.py").read_text()
    assert learned_space == (ROOT / "examples/learned_space.py").read_text()

    monkeypatch.chdir(tmp_path)
    (tmp_path / "swing.py").write_text(function_space)
    settings = tiny(steps=200, lanes=1, lane_envs=1, eval_episodes=1)
    run = train("swing.py:swing", "Pendulum-v1", settings=settings, in_process=True, progress=False)
    assert run.status["updates"] == {"low": 25, "high": 25}

    names = {}
    exec(plotting, names)
    assert np.shape(names["path"]) == (100, 4)
