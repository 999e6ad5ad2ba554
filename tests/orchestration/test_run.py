"""Run folders are safe to share and to open."""

import json
import shutil
import sys

import gymnasium
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.numpy
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader

from echelon.orchestration import InputError, load, status, train
from tests.rigs import ROOT, essence, tiny_run

READERS = {
    ".json": lambda path: json.loads(path.read_text()),
    ".safetensors": safetensors.numpy.load_file,
    ".parquet": pq.read_table,
    ".arrow": lambda path: pa.ipc.open_file(path).read_all(),
    ".tfevents": lambda path: list(RawEventFileLoader(str(path)).Load()),
    ".lock": lambda path: not path.read_bytes(),
}
POINT = {"lanes": 1, "lane_envs": 1, "steps": 1000, "replay_steps": 500, "eval_episodes": 1}


def test_every_file_has_an_open_format_and_none_holds_a_secret_or_the_folders_path(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", "hunter2-hunter2")
    run = tiny_run(tmp_path)
    assert run.config["format"] == 1
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        assert READERS[path.suffix](path)
        assert b"hunter2" not in path.read_bytes() and bytes(tmp_path) not in path.read_bytes()


def test_a_run_of_format_1_opens_whole_and_extends(tmp_path):
    """The folder is a release's real output. It must never be made again: a new format needs a migration."""
    run = load(shutil.copytree(ROOT / "tests/format-1", tmp_path / "run"))
    assert (run.status["state"], run.status["steps"], run.status["updates"]) == ("done", 500, {"low": 41, "high": 41})
    assert len(run.metrics) == 19 and sum(run.visits["hrl"]["steps"].to_pylist()) == 500
    assert run.evaluate()["return"] == pytest.approx(-4554.6, rel=1e-3)
    extended = train(
        "hiro", "PointMaze", out=run.path, settings=run.config["settings"] | {"steps": 1000}, in_process=True
    )
    assert (extended.status["resumed_from_steps"], extended.status["steps"]) == (500, 1000)


@pytest.mark.slow
def test_a_moved_run_opens_and_extends(tmp_path):
    tiny_run(tmp_path / "here", settings={"steps": 720})
    moved = shutil.move(tmp_path / "here", tmp_path / "ré sultats [1]")
    assert load(moved).status["steps"] == 720
    assert essence(tiny_run(moved)) == essence(tiny_run(tmp_path / "whole"))


@pytest.mark.slow
def test_opening_a_run_never_runs_the_method_that_it_names_unless_asked(tmp_path):
    mark, file = tmp_path / "ran", tmp_path / "mine.py"
    file.write_text((ROOT / "examples/count_explorer.py").read_text() + f"\nopen({str(mark)!r}, 'w').close()\n")
    tiny_run(tmp_path / "run", f"{file}:explorer", "PointMaze", POINT)
    mark.unlink()
    file.unlink()
    run = load(tmp_path / "run")
    assert len(run.metrics) and run.visits and status(tmp_path)[0]["method"] == "mine.py:explorer"
    with pytest.raises(InputError, match="--import"):
        run.evaluate()
    assert not mark.exists()
    assert load(tmp_path / "run", allow_import=True).evaluate()["episodes"] == 1
    assert mark.exists()


@pytest.mark.slow
@pytest.mark.parametrize(("key", "name"), [("task", "this:Zen-v0"), ("method", "this.py:zen")])
def test_opening_a_run_never_imports_a_module_that_it_names(tmp_path, key, name):
    config = tiny_run(tmp_path, task="PointMaze", settings=POINT).config
    (tmp_path / "run.json").write_text(json.dumps(config | {key: name}))
    with pytest.raises(InputError):
        load(tmp_path).policy()
    assert "this" not in sys.modules


@pytest.mark.slow
def test_a_newer_format_is_refused(tmp_path):
    config = tiny_run(tmp_path).config
    (tmp_path / "run.json").write_text(json.dumps(config | {"format": 2}))
    with pytest.raises(InputError, match="format 2"):
        load(tmp_path).policy()


@pytest.mark.slow
@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}'])
def test_a_damaged_run_is_listed_with_the_reason_and_hides_no_other(tmp_path, text):
    shutil.copytree(tiny_run(tmp_path / "a").path, tmp_path / "b")
    (tmp_path / "a/run.json").write_text(text)
    damaged, whole = status(tmp_path)
    assert (damaged["state"], whole["state"]) == ("failed", "done")
    assert "run.json is damaged" in damaged["error"] and damaged.keys() == whole.keys()


@pytest.mark.slow
def test_a_loaded_policy_acts_in_gymnasium_and_evaluations_repeat(tmp_path):
    tiny_run(tmp_path, task="PointMaze", settings=POINT)
    run, env = load(tmp_path), gymnasium.make("echelon/PointMaze-v0")
    policy, episodes = run.policy(), []
    for _ in range(2):
        policy.reset()
        observation, actions = env.reset(seed=0)[0], []
        for _ in range(15):
            actions.append(policy(observation).tolist())
            observation = env.step(actions[-1])[0]
        episodes.append(actions)
    assert episodes[0] == episodes[1] and episodes[0][0] != episodes[0][-1]
    assert (
        run.evaluate(episodes=2, seed=1) == run.evaluate("HIRO", episodes=2, seed=1) != run.evaluate(episodes=2, seed=2)
    )
    with pytest.raises(InputError, match='did you mean "hiro"'):
        run.evaluate("hero")
    for wrong in (observation["observation"], {key: value[None].repeat(2, 0) for key, value in observation.items()}):
        with pytest.raises(InputError, match="one observation of PointMaze"):
            policy(wrong)
