"""Whether a run is alive rests on its heartbeat, and a lost terminal or a suspension never fails it."""

import json
import os
import pty
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from echelon.orchestration import InputError, load, prune, status
from echelon.orchestration.leases.folders import FolderLeases, folder_leases
from echelon.runs.folder import RunFolder
from tests.rigs import ROOT, command, finish, reaches, slowed, tiny, tiny_run


def from_elsewhere(attempt, age, lifetime=1.5):
    """Leaves the heartbeat of a process on another node, as its clock would have it."""
    beat = {"host": "far", "pid": 1, "kernel": "far", "time": time.time() - age, "lifetime": lifetime}
    (attempt / "next").write_text(json.dumps(beat))
    (attempt / "next").replace(attempt / "heartbeat.json")


@pytest.fixture
def running(tmp_path):
    """The folder of an attempt whose last word was that it is running."""
    attempt = tiny_run(tmp_path, settings={"steps": 180}).path / "attempts/0001"
    record = json.loads((attempt / "status.json").read_text())
    (attempt / "status.json").write_text(json.dumps(record | {"state": "running", "rests_on": []}))
    return attempt


def test_a_run_on_another_node_is_running_for_as_long_as_its_heartbeat_lasts(tmp_path, running):
    from_elsewhere(running, age=0, lifetime=600)
    assert status(tmp_path)[0]["state"] == "running"
    from_elsewhere(running, age=601, lifetime=600)
    assert status(tmp_path)[0]["state"] == "interrupted"


@pytest.mark.slow
def test_a_holder_keeps_its_lease_however_long_a_start_or_a_round_takes(tmp_path, running):
    with folder_leases(seconds=3) as leases:
        lease = leases.claim(RunFolder(tmp_path))
        assert status(tmp_path)[0]["state"] == "waiting"
        shutil.copy(running / "status.json", lease.attempt)
        time.sleep(3.5)  # a round that outlasts the lease
        assert status(tmp_path)[0]["state"] == "running"
        assert FolderLeases(30).claim(RunFolder(tmp_path)) is None
    assert status(tmp_path)[0]["state"] == "interrupted"


def test_a_heartbeat_that_a_copy_left_behind_does_not_keep_a_run_from_being_pruned(tmp_path):
    from_elsewhere(tiny_run(tmp_path, settings={"steps": 180}).path / "attempts/0001", age=10**6)
    assert prune(tmp_path)[0]["bytes"] > 0


@pytest.mark.slow
@pytest.mark.parametrize("age", [-3600, 3600], ids=["ahead", "behind"])
def test_a_holder_whose_clock_is_wrong_keeps_its_run_until_it_falls_silent(tmp_path, running, age):
    folder, leases, silent = RunFolder(tmp_path), FolderLeases(30), threading.Event()
    from_elsewhere(running, age, lifetime=15)

    def keep_beating():
        while not silent.wait(0.02):
            from_elsewhere(running, age, lifetime=15)

    with ThreadPoolExecutor() as pool:
        pool.submit(keep_beating)
        try:
            with pytest.raises(InputError, match=r"another process is training.*far:1"):
                leases.claim_or_refuse(folder, print)
        finally:
            silent.set()
    from_elsewhere(running, age, lifetime=0.3)
    assert leases.claim_or_refuse(folder, print).number == 2


def test_of_many_that_claim_at_once_never_two_hold_a_run(tmp_path):
    for turn in range(20):
        (tmp_path / str(turn)).mkdir()
        folder, together = RunFolder(tmp_path / str(turn)), threading.Barrier(4)

        def claim(_, folder=folder, together=together):
            together.wait()
            return FolderLeases(30).claim(folder)

        with ThreadPoolExecutor(4) as pool:
            assert sum(map(bool, pool.map(claim, range(4)))) <= 1


def slow_run(tmp_path, **changes):
    """The words of a command that trains slowly for as long as the file `slow` exists, and prints as it steps."""
    slow = slowed(tmp_path / "slow") | {"task.args.fault": "chatter"}
    settings = tiny(steps=3600, eval_every=180, checkpoint_seconds=1000, **changes)
    return command(
        "train", "hiro", slow.pop("tasks"), "--out", tmp_path / "run", "--in-process", settings=settings | slow
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", [pytest.param(os.pipe, marks=pytest.mark.thorough), pty.openpty], ids=["pipe", "terminal"]
)
def test_a_run_whose_output_is_lost_trains_to_its_end(tmp_path, kind):
    ours, theirs = kind()
    process = subprocess.Popen(slow_run(tmp_path), stdout=theirs, stderr=theirs, cwd=ROOT)
    os.close(theirs)
    try:
        while b" steps: " not in os.read(ours, 65536):
            pass
        os.close(ours)
        reaches(tmp_path, 900)
        (tmp_path / "slow").unlink()
        assert process.wait(120) == 0
    finally:
        process.kill()
    assert load(tmp_path / "run").status["state"] == "done"


@pytest.mark.slow
def test_a_run_outlives_a_suspension_and_is_saved_at_a_hangup(tmp_path, background):
    process = background(*slow_run(tmp_path, timeout_seconds=10)[1:])
    (before,) = reaches(tmp_path, 180)
    process.send_signal(signal.SIGSTOP)
    time.sleep(11)
    process.send_signal(signal.SIGCONT)
    (after,) = reaches(tmp_path, before["steps"] + 360)
    for _ in range(2):  # from the shell and from the system
        process.send_signal(signal.SIGHUP)
        time.sleep(0.02)
    assert finish(process).returncode == 130
    (stopped,) = status(tmp_path)
    assert stopped["state"] == "interrupted" and stopped["steps"] >= after["steps"]
