"""Another run's episodes as a table."""

import json
import re
import shutil
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from echelon.actors.collector import Collector
from echelon.methods import Dataset, DataSettings
from echelon.orchestration import InputError, Jobs, RunError, load, prune, resume, suite, train
from echelon.orchestration.config.naming import default_name
from echelon.orchestration.jobs.dashboard import Dashboard
from echelon.orchestration.jobs.parcel import REQUEST
from echelon.replay.episodes import Episodes
from echelon.replay.log import read_log
from echelon.reports import report
from tests.rigs import REACH, ROOT, essence, experiment, numbered, power_cut, suite_file, tiny, tiny_run

SHORT = {"steps": 720}
WHOLE = {"steps": 3600, "keep_episodes": True, "flat.steps_per_update": 1000}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """3,600 steps of nearly random actions."""
    return tiny_run(tmp_path_factory.mktemp("source"), "td3", settings=WHOLE | {"warmup_steps": 3600}).path


def logged(run, table):
    return dict(block for path in run.glob(f"attempts/*/episodes/{table}-*") for block in read_log(path))


def joined(blocks):
    return Episodes.join([blocks[key] for key in sorted(blocks)]).columns


def test_splitting_keeps_episodes_whole():
    parts = numbered([3, 4, 20, 1, 1]).split(rows=8)
    assert [part.rows for part in parts] == [9, 21, 2, 2]


@pytest.mark.slow
def test_the_mix_is_exact_and_nothing_is_evicted(source, tmp_path):
    run = tiny_run(tmp_path, "td3", settings=SHORT | {"data": source, "data_share": 0.3}, shards=2)
    rows = 720 // 8 * 16
    assert run.status["updates"] == {"flat": 720 // 8}
    assert run.status["rows_sampled"] == {"flat": {"flat": rows * 7 // 10, "data": rows * 3 // 10}}
    copied = logged(run.path, "data")
    assert len(copied) > 2 and len(list(run.path.glob("attempts/*/episodes/data-*"))) == 2
    for name, column in joined(logged(source, "flat")).items():
        np.testing.assert_array_equal(joined(copied)[name], column, name)
    assert re.fullmatch("sha256:[0-9a-f]{64}", run.config["settings"]["data"])
    assert str(source) not in json.dumps(run.config)


def test_data_without_a_share_changes_no_weight(source, tmp_path):
    alone = tiny_run(tmp_path / "a", "td3", settings=SHORT)
    beside = tiny_run(tmp_path / "b", "td3", settings=SHORT | {"data": load(source), "data_share": 0})
    assert beside.status["weights_sha256"] == alone.status["weights_sha256"]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0.5, 1])
def test_shards_crashes_and_extending_change_nothing_and_need_no_source(source, tmp_path, share):
    copy = shutil.copytree(source, tmp_path / "copy")
    settings = SHORT | {"data": copy, "data_share": share, "checkpoint_seconds": 1e-6}
    whole = tiny_run(tmp_path / "whole", "td3", settings=settings | {"data": source})
    short = tiny_run(tmp_path / "short", "td3", settings=settings | {"steps": 360}, shards=2)
    with power_cut(after=30):
        tiny_run(tmp_path / "cut", "td3", settings=settings, shards=3, collectors=2)
    shutil.rmtree(copy)
    resumed = resume(tmp_path / "cut", allow_import=True, shards=2, in_process=True, progress=False)
    assert resumed.status["resumed_from_steps"] < 720
    assert essence(resumed) == essence(whole)
    extended = resume(short.path, steps=720, allow_import=True, in_process=True, progress=False)
    assert extended.status["weights_sha256"] == whole.status["weights_sha256"]
    assert load(extended.path, allow_import=True).evaluate() == whole.evaluate()


@pytest.mark.slow
@pytest.mark.thorough
def test_a_suite_on_ray_finds_data_beside_its_file_and_learns_the_same(source, tmp_path):
    shutil.copytree(source, tmp_path / "beside")
    file = suite_file(tmp_path / "study.toml", "td3", data="beside", data_share=1, shards=2, collectors=1, **SHORT)
    suite(file, out=tmp_path / "out", progress=False)
    (on_ray,) = (tmp_path / "out").glob("td3-*")
    here = tiny_run(tmp_path / "here", "td3", settings=SHORT | {"data": source, "data_share": 1})
    assert essence(load(on_ray)) == essence(here)
    report(tmp_path / "out")


@pytest.mark.slow
def test_an_offline_run_collects_nothing_and_learns_reach(source, tmp_path):
    settings = tiny("td3", data=source, steps=3600, eval_every=1800, eval_episodes=20)
    settings |= {"flat.hidden": [32, 32], "flat.batch": 64, "flat.steps_per_update": 3, "flat.gamma": 0.9}
    with patch.object(Collector, "collect", side_effect=AssertionError):
        run = train(f"{ROOT}/examples/td3_bc.py:td3_bc", REACH, out=tmp_path, settings=settings, in_process=True)
    assert run.status["rows_sampled"] == {"flat": {"data": 1200 * 64}}
    assert load(source).status["success"] < 0.4
    assert run.status["success"] >= 0.9


@pytest.mark.slow
def test_the_hash_follows_the_episodes_and_not_their_files(tmp_path, caplog):
    def planned(name, shards=1, **settings):
        run = tiny_run(tmp_path / name, "td3", settings=SHORT | settings, shards=shards)
        return experiment("td3", REACH, data=run.path)

    one = planned("one")
    assert one.settings.data.summary(one.task).steps == 540
    assert "lacks the run's first 180 steps" in caplog.text
    assert default_name(planned("two", shards=2, checkpoint_seconds=1e-6)) == default_name(one)
    assert default_name(planned("other", seed=1)) != default_name(one)


def test_data_that_changes_before_it_is_copied_stops_the_run(source, tmp_path):
    copy = shutil.copytree(source, tmp_path / "copy")
    real = Dataset.blocks

    def read_late(*args):
        next(copy.glob("attempts/*/episodes/*")).write_bytes(b"")
        return real(*args)

    with patch.object(Dataset, "blocks", read_late), pytest.raises(RunError, match="missing or damaged"):
        tiny_run(tmp_path / "run", "td3", settings={"data": copy})
    with pytest.raises(RunError, match="resume with the command that began the run"):
        resume(tmp_path / "run", allow_import=True, in_process=True, progress=False)


@pytest.mark.parametrize(
    ("method", "task", "settings", "message"),
    [
        ("td3", REACH, {"action_range": 0.5}, "acts within 0.5 of it; set action_range=1"),
        ("td3", "PointMaze", {}, r"its observations have 4 values, and those of PointMaze have"),
        ("td3", "Pendulum-v1", {}, r"played with actions from \[-1, -1\] to \[1, 1\], but Pendulum-v1 has"),
        ("dqn", "CartPole-v1", {}, "CartPole-v1 has the discrete actions 0 to 1"),
        ("td3", REACH, {"data": "{}:flot"}, 'did you mean "flat"'),
        ("td3", REACH, {"data": "{}/attempts"}, "neither a run nor a Minari dataset"),
        ("td3", REACH, {"data": "{}/none"}, "no such folder"),
        ("td3", REACH, {"data": "sha256:" + 64 * "0"}, "not by its hash"),
        ("hiro", REACH, {}, 'unknown key "data"'),
    ],
)
def test_a_mismatch_is_named_before_anything_is_written(source, tmp_path, method, task, settings, message):
    settings = settings | {"data": settings.get("data", "{}").format(source)}
    with pytest.raises(InputError, match=message):
        train(method, task, out=tmp_path / "run", settings=settings)
    assert not (tmp_path / "run").exists()


def test_a_job_reads_its_data_where_it_lies(source, tmp_path, monkeypatch):
    monkeypatch.chdir(source.parent)
    monkeypatch.setattr(Dashboard, "submit", lambda self, parcel, *_: (Path(parcel) / REQUEST).read_text())
    request = Jobs("127.0.0.1:1").submit_train("td3", REACH, data=f"{source.name}:flat", out="/runs")
    assert json.loads(request)["train"]["settings"] == [["data", f"{source}:flat"]]


def test_a_share_needs_data():
    with pytest.raises(InputError, match="data_share = 1 needs data"):
        experiment("sac", REACH, data_share=1)


def test_data_of_another_variant_of_the_task_is_noted(source, caplog):
    experiment("td3", REACH, data=source, **{"task.args.sparse": True})
    assert "played with another task.args.sparse" in caplog.text


def test_a_pruned_run_says_so(tmp_path):
    prune(tiny_run(tmp_path, "td3", settings={"steps": 180}).path)
    with pytest.raises(ValueError, match="`echelon prune` has deleted"):
        DataSettings(data=tmp_path)


OWN = """
from echelon.methods import *

class Mine(HiroSettings):
    demos: Dataset | None = None

def mixed(settings: Mine, task):
    return hiro(settings, task).with_data(settings.demos, share=0.25, table="demos")

def fixed(settings: Mine, task):
    return hiro(settings, task).with_data("some/run", share=0.25)

def unused(settings: Td3Settings, task):
    return td3(settings.model_copy(update={"data": None}), task)
"""


@pytest.mark.slow
def test_an_own_hierarchy_takes_data_that_has_its_columns(source, tmp_path):
    file = tmp_path / "own.py"
    file.write_text(OWN)
    hierarchy = tiny_run(tmp_path / "hiro", settings={"steps": 360})
    run = tiny_run(tmp_path / "run", f"{file}:mixed", settings={"steps": 360, "demos": f"{hierarchy.path}:hrl"})
    assert run.status["rows_sampled"]["high"] == {"hrl": 45 * 12, "demos": 45 * 4}
    with pytest.raises(InputError, match=r"reads a column that the data .* lacks"):
        experiment(f"{file}:mixed", REACH, demos=source)
    with pytest.raises(InputError, match="must be the value of a setting"):
        experiment(f"{file}:fixed", REACH)
    with pytest.raises(InputError, match="does not use the data"):
        experiment(f"{file}:unused", REACH, data=source)


@pytest.mark.slow
def test_the_manuals_methods_are_sound(source, tmp_path):
    example, own = re.findall(r"```python\n(.*?)```", (ROOT / "docs/data.md").read_text(), re.S)[:2]
    assert example == (ROOT / "examples/td3_bc.py").read_text()
    Path(tmp_path, "own.py").write_text(own)
    planned = experiment(f"{tmp_path}/own.py:with_demos", REACH, demos=source)
    assert planned.method.networks["agent"].mix == {"steps": 0.75, "demos": 0.25}
