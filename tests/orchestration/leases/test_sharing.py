"""Several jobs on one suite, through a real Redis, and results on a real S3 server."""

import json
import signal
import time
from contextlib import closing

import psutil
import pytest

from echelon.core.storage import locate
from echelon.orchestration import InputError, RunError, load, prune, status
from echelon.orchestration.leases.folders import FolderLeases
from echelon.orchestration.leases.redis import PASSWORD, RedisLeases, connect
from echelon.runs import checkpoints
from echelon.runs.attempt import Attempt
from echelon.runs.folder import RunFolder
from echelon.runs.progress import Progress
from tests import servers
from tests.rigs import essence, finish, reaches, slowed, snapshot, suite_file, tiny, tiny_run, wait_until

pytestmark = pytest.mark.slow
LONG = {"steps": 5400, "checkpoint_seconds": 1, "eval_every": 2700}


@pytest.fixture
def redis():
    with closing(servers.Redis()) as server:
        yield server


@pytest.fixture(scope="module")
def s3():
    with servers.s3() as uri:
        yield uri


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return [essence(tiny_run(tmp_path_factory.mktemp("calm"), settings=LONG | {"seed": seed})) for seed in range(3)]


@pytest.fixture
def job(tmp_path, background, redis):
    """Starts a job that does one run at a time."""
    file = suite_file(tmp_path / "s.toml", lease_seconds=4, **LONG, **slowed(tmp_path / "slow"))

    def job(out, seeds, **settings):
        one = psutil.Process().cpu_affinity()[job.started % psutil.cpu_count() :][:1]
        job.started += 1
        words = ["suite", file, "--out", out, "--in-process", "--redis", redis.url, f"--set=seeds={seeds}"]
        return background(*words, settings=settings, preexec_fn=lambda: psutil.Process().cpu_affinity(one or [0]))

    job.started = 0
    return job


def ended_well(out, jobs, undisturbed):
    """Gives what the jobs said."""
    results = [finish(job) for job in jobs]
    assert [result.returncode for result in results] == [0] * len(jobs), results
    assert [essence(load(run["path"])) for run in status(out)] == undisturbed
    return "".join(result.stdout + result.stderr for result in results)


def test_two_jobs_on_s3_do_each_run_once_through_a_restart_of_redis(tmp_path, job, redis, s3, undisturbed):
    out = s3("restart")
    jobs = [job(out, seeds=3, checkpoint_seconds=1000) for _ in range(2)]
    reaches(out, 0, runs=2)
    live = wait_until(lambda: [run for run in status(out, redis.url) if "holder" in run and run["steps"]], every=1)
    assert {int(run["holder"].split(":")[1]) for run in live} <= {job.pid for job in jobs}
    redis.close()
    time.sleep(1)
    redis.start()
    wait_until(lambda: any("holder" in run for run in status(out, redis.url)), every=1)
    (tmp_path / "slow").unlink()
    said = ended_well(out, jobs, undisturbed)
    assert said.count(": started") == said.count(": done") == 3 and "is back" in said
    assert [len(RunFolder(load(run["path"]).path).attempts()) for run in status(out)] == [1, 1, 1]
    assert redis.password not in said


@pytest.mark.parametrize(
    "fate",
    ["killed", *(pytest.param(fate, marks=pytest.mark.thorough) for fate in ("paused", "paused with its workers"))],
)
def test_another_job_takes_over_from_one_that_is_killed_or_paused(tmp_path, job, redis, undisturbed, fate):
    out = tmp_path / "out"
    first = job(out, seeds=2)
    (held,) = reaches(out, 180)
    wait_until(lambda: len(list(out.glob("*/attempts/*/checkpoints/*/manifest.json"))))
    family = [psutil.Process(first.pid), *psutil.Process(first.pid).children()]
    if fate == "paused":  # its workers wake up before it does, and must be fenced off
        family[1].suspend()
    for process in family if fate == "paused with its workers" else family[:1]:
        process.send_signal(signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
    (tmp_path / "slow").unlink()
    second = job(out, seeds=2)
    try:
        wait_until(lambda: len(RunFolder(load(held["path"]).path).attempts()) == 2)
        if fate == "paused":
            family[1].resume()
            wait_until(lambda: list(out.glob("*/attempts/*/error.txt")))
        if fate == "paused with its workers":
            wait_until(lambda: load(held["path"]).status["state"] == "done")
    finally:
        for process in [] if fate == "killed" else family:
            process.resume()
    said = ended_well(out, [second] if fate == "killed" else [first, second], undisturbed[:2])
    assert said.count(": done") == 2 and ("taken it over" in said) == (fate != "killed")
    assert len(list(out.glob("*/attempts/*"))) == 3 and load(held["path"]).status["resumed_from_steps"] > 0
    assert not any(redis.password.encode() in data for data in snapshot(out).values())


def test_a_stale_writer_deletes_nothing_that_the_new_one_needs(tmp_path):
    folder = RunFolder(tiny_run(tmp_path, settings={"checkpoint_seconds": 1e-6}).path)

    def begin(number):
        folder.attempt(number).mkdir()
        return Attempt(folder, number, Progress.none({"hiro": "hrl"}), 2000, 0)

    stale, new = begin(2), begin(3)
    for _ in range(3):
        with pytest.raises(RunError, match="taken over"):
            stale.commit({}, [], {"hrl": 99})
    assert all(file.intact(folder) for file in new.checkpoint.files())
    new.commit({"weights": {}}, [], {"hrl": 0})
    assert checkpoints.latest(folder) == new.checkpoint
    with pytest.raises(RunError, match="taken over"):
        begin(0)


def test_studies_share_a_redis_whose_user_may_do_nothing_dangerous(tmp_path, redis):
    connect(redis.url)[0].execute_command("ACL SETUSER modest on >word ~* +@all -@dangerous")
    url = f"redis://modest:word@127.0.0.1:{redis.port}/0"
    one, other = (RedisLeases(url, FolderLeases(30), 30, print) for _ in range(2))
    ours, theirs = RunFolder(tmp_path / "ours/run"), RunFolder(tmp_path / "theirs/run")
    ours.path.mkdir(parents=True)
    theirs.path.mkdir(parents=True)
    (tmp_path / "mount").symlink_to(tmp_path / "ours")
    lease = one.claim(ours)
    assert lease and other.claim(theirs)
    assert other.is_taken(RunFolder(tmp_path / "mount/run")) and len(connect(redis.url)[0].keys("echelon:run:*")) == 2
    one.release(lease)
    assert other.claim(ours)


def test_while_redis_is_down_the_folders_keep_jobs_apart(tmp_path, redis):
    said = []
    one, other = (RedisLeases(redis.url, FolderLeases(30), 30, said.append) for _ in range(2))
    redis.close()
    assert one.claim(RunFolder(tmp_path)) and other.claim(RunFolder(tmp_path)) is None
    assert len(said) == 2 and "go on without it" in said[0]


def test_a_wrong_password_or_a_dead_redis_is_named_and_the_password_is_not(tmp_path, redis, monkeypatch):
    with pytest.raises(InputError, match="refused the password") as refused:
        status(tmp_path, redis.url.replace(redis.password, "hunter2"))
    monkeypatch.setenv(PASSWORD, redis.password)
    assert status(tmp_path, f"redis://127.0.0.1:{redis.port}") == []
    connect(redis.url)[0].config_set("min-replicas-to-write", 1)
    with pytest.raises(InputError, match="cannot hold leases"):
        RedisLeases(redis.url, FolderLeases(1), 1, print)
    redis.close()
    with pytest.raises(InputError, match=f"cannot reach Redis at 127.0.0.1:{redis.port}") as down:
        status(tmp_path, redis.url)
    assert "hunter2" not in str(refused.value) and redis.password not in str(down.value)


@pytest.mark.thorough
def test_on_s3_a_run_takes_one_process_at_a_time_and_a_killed_run_resumes(tmp_path, background, s3, undisturbed):
    out = s3("my runs/é")
    slow = slowed(tmp_path / "slow")
    words, keys = ["train", "hiro", slow.pop("tasks"), "--out", out, "--in-process"], LONG | slow
    first = background(*words, settings=tiny(**keys))
    reaches(out, 0)
    wait_until(lambda: checkpoints.search(RunFolder(load(out).path))[0], every=0.5)
    first.kill()
    second = background(*words, "--shards=2", settings=tiny(**keys))
    wait_until(lambda: len(RunFolder(load(out).path).attempts()) == 2, every=0.5)
    with pytest.raises(InputError, match="another process is training"):
        tiny_run(out, task=words[2], settings=keys)
    assert FolderLeases(30).claim(RunFolder(locate(out))) is None
    (tmp_path / "slow").unlink()
    assert finish(second).returncode == 0
    assert essence(load(out)) == undisturbed[0] and load(out).status["resumed_from_steps"] > 0
    assert len(load(out).path.glob("attempts/*/checkpoints/*/manifest.json")) == 2
    assert prune(out)[0]["bytes"] > 0 and not load(out).path.glob("attempts/*/episodes/*")
    assert json.loads(finish(background("eval", out, "--import", "--json")).stdout)["trained_steps"] == LONG["steps"]
