"""Runs that earlier releases stored open, evaluate and resume.

The archive and tests/format-1 are the real output of the commits 943117b and d5fe9a7. Never make them again: if a
test here fails, runs/migrations.py lacks something.
"""

import json
import shutil
import tarfile
from pathlib import Path
from typing import NamedTuple

import pytest
from typer.testing import CliRunner

from echelon.cli.main import app
from echelon.core.settings import flatten
from echelon.orchestration import InputError, load, train
from echelon.orchestration.config.planning import reopen
from tests.rigs import ROOT, snapshot


class StoredRun(NamedTuple):
    method: str
    task: str
    settings: dict  # as the command that began it gave them
    steps: int  # of its one round
    mean_return: float  # of `evaluate`, under its own release


SMALL = {"lanes": 1, "lane_envs": 1, "eval_episodes": 1}
FLAT = SMALL | {"flat.hidden": [4], "flat.batch": 8, "flat.steps_per_update": 20}
ROOMS = SMALL | {
    "lane_steps": 60,
    "controller.hidden": [4],
    "controller.batch": 8,
    "controller.steps_per_update": 20,
    "generator.hidden": [4],
    "generator.updates": 2,
    "generator.batch": 8,
    "demonstrations_file": "demonstrations.parquet",
}
RUNS = {
    "943117b-td3-ant": StoredRun("td3", "AntMaze", FLAT | {"lane_steps": 500}, 500, -8101.92),
    "d5fe9a7-td3-pendulum": StoredRun("td3", "Pendulum-v1", FLAT | {"lane_steps": 200}, 200, -1496.38),
    "d5fe9a7-example": StoredRun("count_explorer.py:explorer", "PointMaze", FLAT | {"lane_steps": 500}, 500, -3728.53),
    "d5fe9a7-language": StoredRun("language", "Rooms4", ROOMS, 64, 0),
}


@pytest.fixture(autouse=True)
def in_a_copy_of_the_runs(tmp_path, monkeypatch):
    with tarfile.open(ROOT / "tests/earlier-releases.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copytree(ROOT / "tests/format-1", tmp_path / "format-1")
    monkeypatch.chdir(tmp_path)


def repeat_its_command(name, out):
    run = RUNS[name]
    return train(run.method, run.task, out=out, settings=run.settings, steps=2 * run.steps, in_process=True)


def resume_from_the_command_line(folder):
    steps = load(folder).status["steps"]
    result = CliRunner().invoke(app, ["resume", folder, f"--steps={2 * steps}", "--import", "--in-process"])
    assert result.exit_code == 0, result.output
    status = load(folder).status
    assert (status["state"], status["resumed_from_steps"]) == ("done", steps) and status["steps"] >= 2 * steps
    return status


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_opens_and_acts_as_it_did(name):
    run = load(name, allow_import=True)
    assert (run.status["state"], run.status["steps"]) == ("done", RUNS[name].steps) and len(run.metrics)
    assert run.evaluate()["return"] == pytest.approx(RUNS[name].mean_return, rel=1e-2)


@pytest.mark.parametrize("name", [*RUNS, "format-1"])
def test_the_migration_gives_exactly_todays_keys_and_changes_no_stored_value(name):
    stored = dict(flatten(json.loads(Path(name, "run.json").read_text())))
    config = load(name).config
    migrated = dict(flatten(config))
    today = dict(flatten(reopen(config, allow_import=True).config() | {"networks": {}}))  # a record, and no setting
    assert migrated.keys() - {"format"} == today.keys()
    assert {key: migrated[key] for key in stored} == stored


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in RUNS if name.startswith("d5fe9a7")])
def test_resume_needs_only_the_run_and_learns_the_same_as_the_command_that_began_it(name):
    repeated = repeat_its_command(name, shutil.copytree(name, "copy")).status
    assert repeated["resumed_from_steps"] == RUNS[name].steps
    Path("count_explorer.py").unlink()
    Path("demonstrations.parquet").unlink()
    assert resume_from_the_command_line(name)["weights_sha256"] == repeated["weights_sha256"]


def test_after_a_change_of_defaults_the_old_command_is_refused_and_points_to_resume():
    before = snapshot("943117b-td3-ant")
    with pytest.raises(InputError, match=r"holds another experiment: action_range.*echelon resume .*943117b-td3-ant"):
        repeat_its_command("943117b-td3-ant", "943117b-td3-ant")
    assert snapshot("943117b-td3-ant") == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["943117b-td3-ant", "format-1"])
def test_a_run_of_the_first_release_resumes_under_its_own_settings(name):
    config = load(name).config
    resume_from_the_command_line(name)
    assert load(name).config == config
