"""A real Ray cluster of several nodes on loopback, with its Jobs server and dashboard."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from echelon.orchestration import InputError, Jobs, load, status
from tests import servers
from tests.rigs import REACH, ROOT, essence, finish, reaches, slowed, suite_file, tiny, tiny_run, wait_until

pytestmark = pytest.mark.slow
LONG = {"steps": 9000, "checkpoint_seconds": 2, "eval_every": 4500}
# A user's module with an asset, which also checks that a job runs on the Echelon that was shipped with it.
OWN_TASK = """
import gymnasium, pathlib, toys, echelon.envs
steps = int(pathlib.Path("assets/steps.txt").read_text())
assert pathlib.Path("echelon-job.json").exists() == ("working_dir_files" in echelon.envs.__file__)
gymnasium.register("Own-v0", toys.Faulty, max_episode_steps=steps)
"""


@pytest.fixture(scope="module")
def nodes():
    with servers.ray_cluster(cpus=2) as nodes:
        yield nodes


@pytest.fixture(autouse=True)
def only_the_head(nodes):
    """Whatever a test leaves behind, the next finds one idle node."""
    yield
    jobs = Jobs(nodes.dashboard)
    for job in jobs.list():
        if job["state"] in ("pending", "running"):
            jobs.stop(job["id"])
    for node in [node for node in nodes.family if node is not nodes.head]:
        nodes.kill(node)
    wait_until(lambda: sum(n["state"] == "ALIVE" for n in listed(nodes, "nodes")) == 1, every=0.3)


def listed(nodes, kind):
    return ask(nodes, f"api/v0/{kind}?limit=1000").json()["data"]["result"]["result"]


def ask(nodes, path, base=None):
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    return requests.get(f"{base or nodes.dashboard}/{path}", headers=headers, timeout=30)


def actors(nodes, run):
    """The live actors of a run, by role."""
    found = listed(nodes, "actors")
    return {a["name"].split("/")[1]: a for a in found if a["state"] == "ALIVE" and a["name"].startswith(run)}


def secrets_in(folder, secret):
    return [path for path in Path(folder).rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


def look_at_dashboard(nodes, run, job):
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags).new_page(
            viewport={"width": 1800, "height": 900}
        )
        page.set_default_timeout(120_000)
        page.goto(f"{nodes.dashboard}/#/actors")
        page.locator("input[type=password]").fill(os.environ["RAY_AUTH_TOKEN"])
        page.keyboard.press("Enter")
        for role in ("driver", "learner-explorer", "shard-0", "collector-1"):
            expect(page.get_by_text(f"{run}/{role}/").first).to_be_visible(timeout=60_000)
        page.goto(f"{nodes.dashboard}/#/jobs")
        expect(page.get_by_text(job).first).to_be_visible(timeout=60_000)


@pytest.mark.thorough
def test_a_submitted_suite_is_shown_and_outlives_the_loss_of_workers_and_a_node(tmp_path, nodes, background):
    laptop, out, other = tmp_path / "laptop", tmp_path / "shared", nodes.add(cpus=2)
    (laptop / "assets").mkdir(parents=True)
    (laptop / "assets/steps.txt").write_text("30")
    (laptop / "assets/.gitignore").write_text("*.txt")
    (laptop / "own.py").write_text(OWN_TASK)
    for file in ("examples/count_explorer.py", "tests/toys.py"):
        shutil.copy(ROOT / file, laptop)
    keys = LONG | slowed(tmp_path / "slow", "own:Own-v0") | {"collectors": 2, "shards": 1, "bonus": 2}
    suite_file(laptop / "my study.toml", "td3", methods="count_explorer.py:explorer", **keys)
    words = ["submit", "--address", nodes.dashboard, "--ship", "assets", "--", "suite", "my study.toml", "--out", out]
    submitted = finish(background(*words, cwd=laptop))
    assert submitted.returncode == 0, submitted.stderr
    job, jobs = submitted.stdout.strip(), Jobs(nodes.dashboard)
    shutil.rmtree(laptop)
    assert job.startswith("my-study-") and jobs.info(job)["name"] == "my study"

    def further():
        def steps():
            assert jobs.info(job)["state"] in ("pending", "running"), next(jobs.logs(job))
            return sum(run["steps"] for run in status(out) if run["state"] == "running") if out.exists() else 0

        past = wait_until(steps, every=0.3) + 180
        wait_until(lambda: steps() > past, every=0.3)
        return status(out)[0]

    name = Path(further()["path"]).name
    assert len({actor["node_id"] for actor in wait_until(lambda: actors(nodes, name)).values()}) == 2

    for pid in (frozen := [actors(nodes, name)[role]["pid"] for role in ("collector-0", "collector-1")]):
        os.kill(pid, signal.SIGSTOP)  # so that the run lasts however slow the browser is
    look_at_dashboard(nodes, name, job)
    endpoints = [f"http://127.0.0.1:{node.metrics_export_port}" for node in (nodes.head, other)]
    served = wait_until(lambda: re.findall(r"(?m)^ray_echelon_.*", "".join(ask(nodes, "", e).text for e in endpoints)))
    wanted = {
        "steps_per_second",
        "updates_per_second",
        "replay_steps",
        "mix",
        "weight_lag_updates",
        "learner_wait_seconds",
    }
    assert {line.partition("{")[0].removeprefix("ray_echelon_") for line in served} >= wanted
    assert all('suite="my study"' in line and f'run="{name}"' in line for line in served)
    assert requests.get(endpoints[0], timeout=30).status_code == 401
    os.kill(frozen[1], signal.SIGCONT)

    os.kill(frozen[0], signal.SIGKILL)
    further()
    os.kill(actors(nodes, name)["learner-explorer"]["pid"], signal.SIGKILL)
    wait_until(lambda: "learner-explorer was lost" in next(jobs.logs(job)), every=0.3)
    further()
    nodes.kill(other)
    (tmp_path / "slow").unlink()
    followed = finish(background("jobs", "logs", job, "--follow", "--address", nodes.dashboard))
    assert followed.returncode == 0 and followed.stdout.count("goes on from its last checkpoint") == 2, followed.stdout

    calm = tiny_run(tmp_path / "calm", f"{ROOT}/examples/count_explorer.py:explorer", settings=LONG | {"bonus": 2})
    assert essence(load(out / name)) == essence(calm)
    fetched = finish(background("jobs", "fetch", job, "--address", nodes.dashboard, cwd=tmp_path))
    assert essence(load(Path(fetched.stdout.strip(), name))) == essence(calm), fetched.stderr
    assert not list(Path(nodes.temporary).rglob("*.tar"))


@pytest.mark.thorough
def test_a_stopped_job_resumes_as_a_population_on_a_node_that_joins_and_no_password_is_kept(
    tmp_path, nodes, background
):
    point = {
        "lanes": 1,
        "lane_envs": 1,
        "steps": 20_000,
        "replay_steps": 1500,
        "eval_every": 10_000,
        "eval_episodes": 1,
    }
    file = suite_file(tmp_path / "s.toml", "td3", tasks="PointMaze", seeds=2, population=True, **point)
    jobs, out = Jobs(nodes.dashboard), tmp_path / "shared"
    with closing(servers.Redis()) as redis:
        first = jobs.submit_suite(file, out=out, redis=redis.url, lease_seconds=6, steps=10**9)
        wait_until(lambda: "for nodes to join" in next(jobs.logs(first)), every=0.3)
        nodes.add(cpus=2)
        reaches(out, 500, runs=2)
        jobs.stop(first)
        stopped = status(out)
        assert [run["state"] for run in stopped] == ["interrupted"] * 2 and jobs.info(first)["state"] == "stopped"
        steps = max(run["steps"] for run in stopped) + 1000
        words = ["suite", file, "--out", out, "--redis", redis.url, "--steps", steps, "--address", nodes.address]
        said = finish(background(*words)).stderr
    assert [run["resumed_from_steps"] for run in status(out)] == [run["steps"] for run in stopped], said
    alone = point | {"steps": steps, "seed": 1, "population_size": 2, "population_slot": 1}
    assert (
        status(out)[1]["weights_sha256"] == tiny_run(tmp_path / "1", "td3", "PointMaze", alone).status["weights_sha256"]
    )
    assert redis.password not in ask(nodes, "api/jobs/").text
    assert secrets_in(out, redis.password) == secrets_in(f"{nodes.temporary}/session_latest/logs", redis.password) == []


@pytest.mark.thorough
def test_train_on_a_cluster_gives_the_same_run_and_leaves_out_collectors_that_do_not_fit(tmp_path, nodes, background):
    words = ["train", "hiro", REACH, "--collectors=3", "--out", tmp_path / "run"]
    submitted = ["submit", "--address", nodes.dashboard, "--ship", "tests/toys.py", "--follow", "--", *words]
    result = finish(background(*submitted, settings=tiny()))
    assert result.returncode == 0 and "for 1 collector instead of 3." in result.stderr, result.stderr
    assert essence(load(tmp_path / "run")) == essence(tiny_run(tmp_path / "alone"))


def test_what_cannot_work_on_a_cluster_is_refused_with_the_cause_and_nothing_is_written(tmp_path, nodes, background):
    def refused(*words, **options):
        return background(*words, cwd=tmp_path, **options)

    train, out = ["train", "shadow", "PointMaze"], tmp_path / "out"
    wrong = {"env": {"RAY_AUTH_TOKEN": "0" * 64}}
    in_job = {"env": {"RAY_JOB_CONFIG_JSON_ENV_VAR": "{}", "RAY_ADDRESS": nodes.address}}
    cases = {
        "needs 3 CPUs": refused(*train, "--address", nodes.address, "--out", out),
        "no Ray cluster answers at": refused(*train, "--address", f"127.0.0.1:{servers.free_port()}"),
        "run `echelon submit`": refused(*train, "--address", nodes.dashboard),
        "Ray's temporary folder": refused(*train, "--address", nodes.address, "--out", f"{nodes.temporary}/mine"),
        "a job runs in a temporary folder": refused("suite", "shadow", **in_job),
        "refused the token": refused("jobs", "list", "--address", nodes.dashboard, **wrong),
        "cannot join the Ray cluster": refused(*train, "--address", nodes.address, **wrong),
        "Jobs API at": refused("jobs", "list", "--address", f"127.0.0.1:{servers.free_port()}"),
    }
    for message, process in cases.items():
        result = finish(process)
        assert result.returncode == 2 and message in result.stderr and "Traceback" not in result.stderr, result.stderr
    assert not any(tmp_path.iterdir())
    with pytest.raises(InputError, match='unknown job "mine"'):
        Jobs(nodes.dashboard).stop("mine")


def test_a_folder_that_a_node_does_not_see_is_refused(tmp_path, nodes, background):
    """The job gets a disk of its own at that path, as the head of a real cluster has."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this machine allows no mount namespaces")
    nodes.add(cpus=1)
    script = 'mount -t tmpfs none "$1" && exec "$2" -m echelon.cli suite shadow --steps 1 --address "$3" --out "$1/out"'
    words = ["unshare", "-rm", "sh", "-c", script, "sh", tmp_path, sys.executable, nodes.address]
    result = subprocess.run(words, capture_output=True, text=True, timeout=120)
    assert result.returncode == 2 and "results would be stranded" in result.stderr, result.stderr
