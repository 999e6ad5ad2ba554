"""The command as a real process that starts its own Ray: signals, orphans, sockets and neighbours."""

import ipaddress
import os
import pty
import re
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress

import psutil
import pytest

from echelon.orchestration import load, status
from tests.rigs import REACH, ROOT, alive, command, essence, finish, reaches, start, tiny, tiny_run, wait_until

LONG = {"steps": 13_500, "checkpoint_seconds": 0.2, "eval_every": 900}
ENDLESS = LONG | {"steps": 10**9}


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return essence(tiny_run(tmp_path_factory.mktemp("undisturbed"), settings=LONG))


@pytest.fixture
def launch(background):
    return lambda out, *flags, settings=LONG: background(
        "train", "hiro", REACH, "--out", out, *flags, settings=tiny(**settings)
    )


def test_after_kill_9_no_process_is_left_and_a_rerun_gives_the_same_run(tmp_path, launch, undisturbed):
    driver = launch(tmp_path, "--collectors=3", "--shards=3")
    reaches(tmp_path, 4000)
    family = psutil.Process(driver.pid).children(recursive=True)
    assert sum("ray::Host" in " ".join(process.cmdline()) for process in family) == 3 + 3 + 1 + 1
    driver.kill()
    wait_until(lambda: not any(map(alive, family)), seconds=30)
    (killed,) = status(tmp_path)
    assert killed["state"] == "interrupted"

    assert finish(launch(tmp_path)).returncode == 0
    assert 0 < load(tmp_path).status["resumed_from_steps"] < LONG["steps"]
    assert essence(load(tmp_path)) == undisturbed


def test_a_run_outlives_the_loss_of_rays_own_processes(tmp_path, launch):
    large = LONG | {"low.hidden": [192, 192], "low.steps_per_update": 30}  # weights that go through Ray's object store
    driver, undisturbed = launch(tmp_path / "run", settings=large), essence(tiny_run(tmp_path / "calm", settings=large))
    tmp_path /= "run"
    for steps, name in ((2000, "raylet"), (7000, "gcs_server")):
        reaches(tmp_path, steps)
        family = psutil.Process(driver.pid).children(recursive=True)
        next(process for process in family if process.name() == name).kill()
    result = finish(driver)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Going on from the last checkpoint") == 2
    assert essence(load(tmp_path)) == undisturbed
    wait_until(lambda: not any(map(alive, family)), seconds=30)


@pytest.mark.parametrize(("number", "flags"), [(signal.SIGINT, []), (signal.SIGTERM, ["--in-process"])])
def test_a_signal_saves_every_step_and_says_how_to_resume(tmp_path, launch, undisturbed, number, flags):
    driver = launch(tmp_path, *flags, settings=LONG | {"checkpoint_seconds": 1000})
    reaches(tmp_path, 2000)
    family = psutil.Process(driver.pid).children(recursive=True)
    os.killpg(driver.pid, number)  # as a terminal does
    result = finish(driver)
    (stopped,) = status(tmp_path)
    assert (result.returncode, stopped["state"]) == (130, "interrupted")
    assert f"echelon train hiro {REACH} --out {tmp_path}" in result.stderr and "Traceback" not in result.stderr
    wait_until(lambda: not any(map(alive, family)), seconds=30)
    resumed = tiny_run(tmp_path, settings=LONG)
    assert resumed.status["resumed_from_steps"] == stopped["steps"]
    assert essence(resumed) == undisturbed


def test_ctrl_z_pauses_the_training_that_another_process_drives(tmp_path, launch):
    driver = launch(tmp_path, settings=ENDLESS)
    reaches(tmp_path, 180)
    driver.send_signal(signal.SIGSTOP)

    def resting():
        before = status(tmp_path)[0]["steps"]
        time.sleep(1.5)
        return status(tmp_path)[0]["steps"] == before

    wait_until(resting, seconds=30)
    driver.send_signal(signal.SIGCONT)
    reaches(tmp_path, status(tmp_path)[0]["steps"] + 1)


def test_two_runs_share_a_machine_but_never_a_folder(tmp_path, launch, undisturbed):
    first = launch(tmp_path / "first", settings=ENDLESS)
    second = launch(tmp_path / "second")
    reaches(tmp_path / "first", 180)
    intruder = finish(launch(tmp_path / "first", settings=ENDLESS))
    assert intruder.returncode == 2 and "another process is training" in intruder.stderr

    result = finish(second)
    assert result.returncode == 0 and essence(load(tmp_path / "second")) == undisturbed
    first.stderr.readline()
    dashboard = re.search(r"http://127.0.0.1:\d+", next(line for line in first.stderr if "dashboard" in line))[0]
    assert "http://127.0.0.1:" in result.stderr and dashboard + " " not in result.stderr

    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with pytest.raises(urllib.error.HTTPError, match="401"):
        fetch(f"{dashboard}/api/v0/actors", timeout=30)
    token = finish(start([os.path.dirname(sys.executable) + "/ray", "get-auth-token"])).stdout  # noqa: PTH120
    request = urllib.request.Request(f"{dashboard}/api/v0/actors", headers={"Authorization": f"Bearer {token}"})
    assert b"first/learner-hiro/" in fetch(request, timeout=30).read()
    assert not any(token.encode() in path.read_bytes() for path in (tmp_path / "second").rglob("*.*"))


def test_a_local_run_binds_and_contacts_loopback_only_even_if_ray_was_imported_first(tmp_path):
    trace = tmp_path / "trace"
    program = f"import ray; from tests.rigs import tiny_run; tiny_run({str(tmp_path / 'run')!r}, in_process=False)"
    watch = ["strace", "-f", "--seccomp-bpf", "-o", trace, "-e", "trace=bind,connect,sendto,sendmsg,sendmmsg"]
    result = finish(start([*watch, sys.executable, "-c", program]))
    assert result.returncode == 0, result.stderr
    found = re.findall(r'inet_addr\("(.+?)"\)|inet_pton\(AF_INET6, "(.+?)"', trace.read_text(errors="replace"))
    addresses = {ipaddress.ip_address((v4 or v6).removeprefix("::ffff:")) for v4, v6 in found}
    assert addresses and all(address.is_loopback for address in addresses), addresses


def test_a_terminal_shows_progress_speed_time_left_and_success(tmp_path):
    ours, theirs = pty.openpty()
    words = command("train", "hiro", REACH, "--out", tmp_path, "--in-process", settings=tiny())
    env = {"TERM": "xterm", "COLUMNS": "100", "PYTHONPATH": str(ROOT)}
    process, shown = subprocess.Popen(words, stderr=theirs, stdout=subprocess.DEVNULL, env=os.environ | env), b""
    os.close(theirs)
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:  # noqa: PTH123
        while chunk := terminal.read(4096):
            shown += chunk
    assert process.wait(60) == 0
    assert re.search(r"━.*[\d,]+/1,080 steps  [\d,]+/s  0:00:\d\d left  success \d\.\d\d", shown.decode())
