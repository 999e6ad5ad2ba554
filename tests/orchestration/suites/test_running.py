"""Suites on one machine, with and without Ray."""

import errno
import json
import os
import pty
import shutil
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from echelon.core.hardware import cores
from echelon.orchestration import InputError, SuiteFailed, dry_run, load, status, suite
from echelon.runs.folder import RunFolder
from tests.rigs import (
    REACH,
    alive,
    command,
    essence,
    finish,
    reaches,
    slowed,
    snapshot,
    suite_file,
    tiny_run,
    wait_until,
)

pytestmark = pytest.mark.slow
LONG = {"steps": 3600, "checkpoint_seconds": 0.2, "eval_every": 1800}
POINT = {"lanes": 1, "lane_envs": 1, "steps": 2000, "replay_steps": 1500, "eval_every": 2000, "eval_episodes": 1}


@pytest.mark.thorough
def test_failing_runs_are_tried_again_then_recorded_and_a_rerun_does_only_what_is_left(tmp_path, background):
    trigger, out = tmp_path / "trigger", tmp_path / "out"
    (tmp_path / "late.py").write_text(
        "import gymnasium, os, tests.toys\n"
        "class Late(tests.toys.Faulty):\n"
        "    def step(self, action):\n"  # it works while it is checked, and fails in a worker
        "        self.trigger = self.trigger.with_name('trigger' if 'OMP_NUM_THREADS' in os.environ else 'no')\n"
        "        return super().step(action)\n"
        "gymnasium.register('Late-v0', Late, max_episode_steps=30)\n"
    )
    runs = f"""
        [[runs]]
        tasks = "late:Late-v0"
        task.args.trigger = "{trigger}"
        sweep.task.args.fault = ["raise", "exit"]
        [[runs]]
    """
    words = ["suite", suite_file(tmp_path / "s.toml", runs=runs), "--out", out, "--in-process", "--json"]
    trigger.touch()
    result = finish(background(*words, cwd=tmp_path))
    raised, exited, sound = json.loads(result.stdout)
    assert result.returncode == 1 and "2 of 3 runs failed" in result.stderr
    assert (raised["state"], exited["state"], sound["state"]) == ("failed", "failed", "done")
    assert "the gearbox broke" in raised["error"] and "ended with status 1" in exited["error"]
    assert [len(list(load(run["path"]).path.glob("attempts/*"))) for run in (raised, exited, sound)] == [3, 3, 1]

    before = snapshot(sound["path"])
    trigger.unlink()
    result = finish(background(*words, cwd=tmp_path))
    assert result.returncode == 0 and snapshot(sound["path"]) == before
    alone = tiny_run(tmp_path / "alone").status["weights_sha256"]
    assert [(run["state"], run["weights_sha256"]) for run in status(out)] == [("done", alone)] * 3


@pytest.mark.thorough
def test_a_suite_that_is_stopped_killed_and_robbed_of_its_ray_ends_with_the_runs_that_train_makes(tmp_path, background):
    out = tmp_path / "out"
    words = ["suite", suite_file(tmp_path / "s.toml", seeds=2, **LONG, **slowed(tmp_path / "slow")), "--out", out]
    first = background(*words, "--in-process")
    reaches(out, 180)
    os.killpg(first.pid, signal.SIGINT)
    result = finish(first)
    assert result.returncode == 130 and "2 runs still to do" in result.stderr and "Traceback" not in result.stderr
    assert {run["state"] for run in status(out)} <= {"interrupted", "waiting"}

    second = background(*words, "--in-process")
    reaches(out, 720)
    family = psutil.Process(second.pid).children(recursive=True)
    second.kill()
    wait_until(lambda: not any(map(alive, family)), seconds=30)
    assert "running" not in {run["state"] for run in status(out)}

    third = background(*words)
    reaches(out, 1260)
    assert " running" in background("status", out, "--watch").stdout.readline()
    family = psutil.Process(third.pid).children(recursive=True)
    next(process for process in family if process.name() == "gcs_server").kill()
    (tmp_path / "slow").unlink()
    result = finish(third)
    assert result.returncode == 0 and "Going on from the last checkpoints" in result.stderr, result.stderr
    wait_until(lambda: not any(map(alive, family)), seconds=30)
    for run in status(out):
        assert essence(load(run["path"])) == essence(
            tiny_run(tmp_path / str(run["seed"]), settings=LONG | {"seed": run["seed"]})
        )


def test_a_deleted_run_fails_alone(tmp_path, background):
    out, seeds = tmp_path / "out", cores() + 1
    file = suite_file(tmp_path / "s.toml", seeds=seeds, **slowed(tmp_path / "slow"))
    job = background("suite", file, "--out", out, "--in-process", "--json")
    reaches(out, 0)
    shutil.rmtree(next(run["path"] for run in status(out) if run["seed"] == seeds - 1))
    (tmp_path / "slow").unlink()
    result = finish(job)
    *others, deleted = json.loads(result.stdout)
    assert result.returncode == 1 and "has been deleted" in deleted["error"]
    assert {run["state"] for run in others} == {"done"}


def test_two_jobs_on_one_folder_do_each_run_once(tmp_path, background):
    words = ["suite", suite_file(tmp_path / "s.toml", seeds=4), "--out", tmp_path / "out", "--in-process"]
    results = [finish(job) for job in [background(*words), background(*words)]]
    assert [result.returncode for result in results] == [0, 0]
    assert len(list(tmp_path.glob("out/*/attempts/*"))) == sum(r.stderr.count(": started") for r in results) == 4


@pytest.mark.parametrize(
    ("method", "keys"), [pytest.param("options", {}, marks=pytest.mark.thorough), ("hiro", {"shared_network": True})]
)
def test_a_seed_of_a_population_learns_the_same_whichever_others_are_there(tmp_path, method, keys):
    file = suite_file(tmp_path / "s.toml", method, tasks="PointMaze", seeds=[4, 5, 6], population=True, **POINT, **keys)
    names = dry_run(file, out=tmp_path / "out")["runs"]
    own = POINT | keys | {"seed": 5, "population_size": 3, "population_slot": 1}
    tiny_run(tmp_path / "out" / names[1], method, "PointMaze", own | {"steps": 1000})  # so it is ahead of the others
    runs = suite(file, out=tmp_path / "out", in_process=True, progress=False)
    assert len({run["weights_sha256"] for run in runs}) == 3 and runs[1]["resumed_from_steps"] == 1000
    alone = tiny_run(tmp_path / "alone", method, "PointMaze", own)
    assert alone.status["weights_sha256"] == runs[1]["weights_sha256"]

    single = tiny_run(tmp_path / "single", method, "PointMaze", POINT | keys | {"seed": 5})
    values = [
        [m["value"] for m in run.metrics.to_pylist() if m["name"].startswith("learn/")][:4] for run in (alone, single)
    ]
    assert values[0] == pytest.approx(values[1], rel=1e-3)  # a population changes only rounding


def test_a_suite_takes_up_a_run_of_train_and_refuses_a_folder_with_another_experiment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trained, file = tiny_run(None), suite_file(tmp_path / "s.toml")
    assert suite(file, progress=False) == [trained.status]
    cost = dry_run(file, seeds=2)
    assert (cost["done"], len(cost["runs"])) == (1, 2)
    trained.path.rename(trained.path.with_name(cost["runs"][1]))
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="holds another experiment: seed is 0 there and 1 here"):
        suite(file, seeds=[1], progress=False)
    assert snapshot(tmp_path) == before


def test_bad_folders_fail_their_own_runs_and_no_other(tmp_path):
    out, file = tmp_path / "out", suite_file(tmp_path / "s.toml", seeds=6, steps=180)
    damaged, lacking, foreign, plain_file, another, _ = (out / name for name in dry_run(file, out=out)["runs"])
    tiny_run(damaged, settings={"steps": 180})
    for copy in (lacking, another):
        shutil.copytree(damaged, copy)
    (damaged / "run.json").write_text("{")
    (lacking / "run.json").unlink()
    foreign.mkdir()
    (foreign / "thesis.tex").write_text("years of work")
    plain_file.write_text("notes")
    before = snapshot(out)
    assert len(dry_run(file, out=out)["refused_folders"]) == 5
    with pytest.raises(SuiteFailed) as failure:
        suite(file, out=out, in_process=True, progress=False)
    *bad, sound = failure.value.runs
    causes = ["run.json is damaged", "run.json is missing", "neither a run", "neither a run", "another experiment"]
    assert [cause in run["error"] for cause, run in zip(causes, bad, strict=True)] == [True] * 5
    assert sound["state"] == "done" and snapshot(out).items() >= before.items()
    assert [run["state"] for run in status(out)] == ["failed", "failed", "done", "done"]


def test_a_run_with_no_whole_checkpoint_fails_with_that_cause(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in tiny_run(None).path.rglob("weights.safetensors"):
        path.write_bytes(b"")
    with pytest.raises(SuiteFailed) as failure:
        suite(suite_file(tmp_path / "s.toml"), steps=2000, in_process=True, progress=False)
    assert "no checkpoint is whole" in failure.value.runs[0]["error"]


def test_a_terminal_shows_a_suite_live_until_it_ends(tmp_path, background):
    job = background("train", "hiro", REACH, "--out", tmp_path / "run", "--in-process")
    reaches(tmp_path, 0)
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "200"}
    watcher, shown = subprocess.Popen(command("status", tmp_path, "--watch"), stdout=theirs, env=env), b""
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while chunk := terminal.read(4096):
            if (shown := shown + chunk).count(b"1 running") >= 2:
                job.kill()
    assert watcher.wait(60) == 0 and b"interrupted" in shown.splitlines()[-1]


def test_a_passing_error_while_the_folders_are_surveyed_fails_no_run(tmp_path, monkeypatch):
    config, errors = RunFolder.config, [OSError(errno.EIO, "Input/output error")] * 2

    def flaky(folder):
        if errors:
            raise errors.pop()
        return config(folder)

    monkeypatch.setattr(RunFolder, "config", flaky)
    (run,) = suite(suite_file(tmp_path / "s.toml", steps=180), out=tmp_path / "out", in_process=True, progress=False)
    assert run["state"] == "done"
