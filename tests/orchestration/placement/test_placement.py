"""Exact ratios, and results that do not depend on where the work ran."""

import os
import signal
import threading

import numpy as np
import psutil
import pytest
import ray
from threadpoolctl import threadpool_info

from echelon.methods.registry import METHODS
from echelon.orchestration import RunError, status
from tests.rigs import ROOT, essence, tiny_run, wait_until

pytestmark = pytest.mark.usefixtures("shared_ray")
EXPLORER = f"{ROOT}/examples/count_explorer.py:explorer"
ANT = {"lane_envs": 1, "steps": 6000, "replay_steps": 3000, "eval_every": 3000, "eval_episodes": 1}


def test_the_ant_learns_the_same_in_process_and_on_ray_with_one_and_three_collectors_and_shards(tmp_path):
    results = [
        essence(
            tiny_run(tmp_path / f"{where}{n}", task="AntMaze", settings=ANT, in_process=where, collectors=n, shards=n)
        )
        for where in (True, False)
        for n in (1, 3)
    ]
    assert all(result == results[0] for result in results)
    assert results[0]["updates"] == {"low": 750, "high": 750}
    assert results[0]["rows_sampled"] == {"low": {"hrl": 750 * 16}, "high": {"hrl": 750 * 16}}


@pytest.mark.parametrize("method", [*METHODS, EXPLORER], ids=lambda name: name.split(":")[-1])
def test_every_method_learns_the_same_when_extended_on_other_workers(tmp_path, method):
    own = {"language": {"corrections": 2, "corrections_after": 720}, "ppo": {"steps": 2000}}.get(method, {})
    alone = essence(tiny_run(tmp_path / "alone", method, settings=own, collectors=1))
    tiny_run(tmp_path / "moved", method, settings=own | {"steps": 720}, collectors=3, shards=3)
    covered = method in ("hiro", "hiro-hindsight", "td3", "ppo")  # shadow and language take all their parts to Ray
    assert essence(tiny_run(tmp_path / "moved", method, None, own, in_process=covered, collectors=1)) == alone


@pytest.mark.parametrize("in_process", [True, False])
def test_dispatchers_between_the_driver_and_many_collectors_change_nothing(tmp_path, monkeypatch, in_process):
    many = {"lanes": 5}
    direct = essence(tiny_run(tmp_path / "direct", settings=many))
    monkeypatch.setattr("echelon.orchestration.config.needs.COLLECTORS_PER_DISPATCHER", 2)
    assert essence(tiny_run(tmp_path / "relayed", settings=many, in_process=in_process, collectors=3)) == direct


def actor_pid(role):
    for process in psutil.Process().children(recursive=True):
        if process.pid in {
            a["Pid"] for a in ray._private.state.actors().values() if f"/{role}/" in a["Name"] and a["State"] == "ALIVE"
        }:
            return process.pid


def test_killing_each_kind_of_worker_changes_nothing(tmp_path):
    settings, killed = {"steps": 25_200, "checkpoint_seconds": 0.3, "eval_every": 1800}, []

    def kill_in_turn():
        for role in ("collector-1", "evaluator-0", "shard-1", "learner-hiro"):
            steps = sum(run["steps"] for run in status(tmp_path))
            wait_until(lambda past=steps + 2500: sum(run["steps"] for run in status(tmp_path)) > past)
            os.kill(wait_until(lambda role=role: actor_pid(role)), signal.SIGKILL)
            killed.append(role)

    killer = threading.Thread(target=kill_in_turn, daemon=True)
    killer.start()
    disturbed = tiny_run(tmp_path / "disturbed", settings=settings, in_process=False, collectors=2, shards=2)
    assert len(killed) == 4
    assert len(list(disturbed.path.glob("attempts/*"))) == 3  # a lost lane is played again, without a new attempt
    assert essence(disturbed) == essence(tiny_run(tmp_path / "calm", settings=settings))


def test_a_worker_that_always_dies_ends_the_run_with_the_cause(tmp_path):
    method = tmp_path / "doomed.py"
    method.write_text(
        "import os, dataclasses\n"
        "from echelon.orchestration import HiroSettings, hiro\n"
        "class Dies:\n"
        "    def begin(self, start):\n"  # it is rehearsed with one environment, in this very process
        "        assert len(start.episodes) > 1\n"
        "        os._exit(1)\n"
        "def doomed(settings: HiroSettings, task):\n"
        "    return dataclasses.replace(hiro(settings, task), behaviours={'hrl': Dies()})\n"
    )
    with pytest.raises(RunError, match=r"lost 3 times in a row.*collector-0 was lost"):
        tiny_run(tmp_path / "run", f"{method}:doomed", settings={"lanes": 1}, in_process=False)
    assert status(tmp_path)[0]["state"] == "failed"


class Threads:
    """An algorithm, and a behaviour, that report the threads of the worker that they are in."""

    def __init__(self, *_):
        pass

    def blas(self):
        return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    def update(self, *_):
        import torch

        return {"torch": torch.get_num_threads(), "blas": self.blas()}

    def publish(self):
        return {"nothing": np.zeros(1)}

    state = publish

    def begin(self, start):
        assert self.blas() == 1
        return lambda step, state: {"action": np.zeros((len(start.episodes), 2), np.float32)}


@pytest.mark.parametrize("in_process", [True, False])
@pytest.mark.parametrize("settings", [{}, {"threads": 2}])
def test_workers_have_the_threads_that_the_config_says(tmp_path, in_process, settings):
    method = tmp_path / "threads.py"
    method.write_text(
        "import dataclasses\n"
        "from echelon.orchestration import *\n"
        "from tests.orchestration.placement.test_placement import Threads\n"
        "def report(settings: FlatAgentSettings, task):\n"
        "    network = dataclasses.replace(flat_agent(settings, task, 'n', {'t': 1})[1], algorithm=Threads)\n"
        "    return Method({'t': Threads()}, {'l': {'n': network}}, {'a': Agent(Threads(), 't')})\n"
    )
    run = tiny_run(tmp_path / "run", f"{method}:report", settings={"steps": 180, **settings}, in_process=in_process)
    seen = {row["name"]: row["value"] for row in run.metrics.to_pylist()}
    assert (seen["learn/n/torch"], seen["learn/n/blas"]) == (settings.get("threads", 1), 1)
