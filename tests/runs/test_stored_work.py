"""Nothing that was trained is lost, and `status` never claims more than is stored."""

import errno
import json
import os
import shutil
import time
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import pytest
from typer.testing import CliRunner

from echelon.cli.main import app
from echelon.core.storage import locate
from echelon.orchestration import InputError, RunError, load, prune, status
from echelon.replay.log import LogWriter
from echelon.runs import attempt as attempts
from echelon.runs import checkpoints, revision
from echelon.runs.attempt import Attempt
from echelon.runs.folder import RunFolder
from echelon.runs.progress import Evaluation, Progress
from tests.rigs import ROOT, essence, numbered, snapshot, tiny_run

pytestmark = pytest.mark.slow
EVERY_ROUND = {"checkpoint_seconds": 1e-6}
SMALLEST = {"lanes": 1, "lane_envs": 1, "lane_steps": 30, "replay_steps": 60, "warmup_steps": 30, "eval_episodes": 1}
SMALLEST |= {"eval_every": 60, **EVERY_ROUND}


@contextmanager
def failing_io(folder, at):
    """The operation number `at` on a path in the folder fails. Gives the list of all such operations."""
    operations = []

    def faulty(name, real):
        def operation(path, *args, **options):
            if str(path).startswith(str(folder)):
                operations.append((name, str(path)))
                if len(operations) == at:
                    raise OSError(errno.EIO, os.strerror(errno.EIO), str(path))
            return real(path, *args, **options)

        return operation

    names = ("open", "iterdir", "glob", "replace", "unlink", "mkdir", "rmdir", "touch", "stat")
    with patch.multiple(Path, **{name: faulty(name, getattr(Path, name)) for name in names}):
        yield operations


def stored_steps(folder):
    """Those of the weights that `eval` would use."""
    checkpoint, _ = checkpoints.search(RunFolder(folder), checkpoints.Checkpoint.weights)
    return checkpoint.progress.main_steps if checkpoint else 0


@pytest.fixture
def quick_runs(monkeypatch):
    """Hundreds of runs are made, so what does not touch the run folder is done once."""
    from echelon.orchestration import train_and_resume as training

    planned, plan, machine = {}, training.plan, attempts._machine()

    def plan_once(method, task, overrides, check):
        if repr(overrides) not in planned:
            planned[repr(overrides)] = plan(method, task, overrides, check)
        return planned[repr(overrides)]

    monkeypatch.setattr(training, "plan", plan_once)
    monkeypatch.setattr(attempts, "_machine", lambda: machine)
    monkeypatch.setattr(revision, "blas_kernels", lambda: ["any"])
    monkeypatch.setattr("echelon.orchestration.placement.threads.threadpool_limits", lambda *_: _NoLimits)
    monkeypatch.setattr(os, "fsync", lambda _: None)


class _NoLimits:
    restore_original_limits = staticmethod(lambda: None)


@pytest.mark.parametrize(
    ("begun_with", "steps"), [pytest.param(0, 60, marks=pytest.mark.thorough), (60, 90)], ids=["new", "extended"]
)
def test_after_an_io_error_at_any_moment_the_same_command_reaches_the_same_run(tmp_path, quick_runs, begun_with, steps):
    def life(folder, at):
        if begun_with:
            shutil.copytree(tmp_path / "begun", folder)
        with failing_io(folder, at) as operations, suppress(InputError, RunError, OSError):
            tiny_run(folder, "td3", settings=SMALLEST | {"steps": steps})
        return operations

    if begun_with:
        tiny_run(tmp_path / "begun", "td3", settings=SMALLEST | {"steps": begun_with})
    operations = life(tmp_path / "calm", at=0)
    expected = essence(load(tmp_path / "calm"))
    assert len(operations) > 100 and expected["steps"] == steps
    for at, operation in enumerate(operations, 1):
        life(folder := tmp_path / f"run-{at}", at)
        for heartbeat in folder.glob("attempts/*/heartbeat.json"):
            heartbeat.unlink()  # its process lives on here, so it would take the lease's time to expire
        assert stored_steps(folder) >= begun_with, operation
        for entry in status(folder) if folder.exists() else []:
            assert entry["state"] != "running" and entry["steps"] <= stored_steps(folder), operation
        run = tiny_run(folder, "td3", settings=SMALLEST | {"steps": steps})
        assert essence(run) == expected and stored_steps(folder) == steps, operation
        rows = [(row["name"], row["steps"]) for row in run.metrics.to_pylist() if row["name"].startswith("speed/cpu")]
        assert len(rows) == len(set(rows)), operation
        shutil.rmtree(folder)


def test_an_error_while_reading_a_checkpoint_is_not_taken_for_damage(tmp_path):
    run = tiny_run(tmp_path, settings=EVERY_ROUND)
    with failing_io(max(tmp_path.rglob("manifest.json")), at=1), pytest.raises(OSError, match="manifest"):
        run.evaluate()


def test_a_run_without_its_manifests_is_not_done_and_its_weights_are_never_deleted(tmp_path, capsys):
    expected = essence(tiny_run(tmp_path, settings=EVERY_ROUND))
    for manifest in tmp_path.rglob("manifest.json"):
        manifest.unlink()
    before = snapshot(tmp_path / "attempts")
    (entry,) = status(tmp_path)
    assert (entry["state"], entry["steps"]) == ("interrupted", 0) and "finished at 1,080 steps" in entry["error"]

    tiny_run(tmp_path, settings={"steps": 360, **EVERY_ROUND}, progress=True)
    assert "weights are lost or damaged" in capsys.readouterr().err
    assert snapshot(tmp_path / "attempts").items() >= before.items()
    assert essence(tiny_run(tmp_path)) | {"metrics": 0} == expected | {"metrics": 0}
    assert all(path.read_bytes() == data for path, data in before.items() if path.suffix == ".safetensors")


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_text("")], ids=["deleted", "emptied"])
def test_a_lost_status_file_never_shows_an_older_result(tmp_path, harm):
    tiny_run(tmp_path, settings={"steps": 360})
    run = tiny_run(tmp_path)
    expected, metrics = run.status, run.metrics
    harm(tmp_path / "attempts/0002/status.json")
    assert (run.status["state"], run.status["steps"], run.status["return"]) == ("interrupted", 1080, expected["return"])
    assert tiny_run(tmp_path).status["state"] == "done" and run.metrics == metrics


def test_a_failed_run_claims_only_the_steps_of_its_checkpoint(tmp_path):
    def fail_late(attempt):
        if attempt.progress.rounds == 4:
            raise OSError("the disk went")

    tiny_run(tmp_path, settings={"steps": 360})
    with patch.object(Attempt, "end_round", fail_late), pytest.raises(RunError, match="the disk went"):
        tiny_run(tmp_path)
    assert [(run["state"], run["steps"], run["target_steps"]) for run in status(tmp_path)] == [("failed", 360, 1080)]


@pytest.mark.parametrize("fate", ["moved", "deleted"])
@pytest.mark.parametrize("settings", [{}, EVERY_ROUND], ids=["between rounds", "before a checkpoint"])
def test_a_live_run_whose_folder_goes_leaves_no_ghost(tmp_path, fate, settings):
    end_round, out = Attempt.end_round, tmp_path / "run"

    def end_round_and_go(attempt):
        end_round(attempt)
        if attempt.progress.rounds == 2:
            out.rename(tmp_path / "elsewhere") if fate == "moved" else shutil.rmtree(out)

    with patch.object(Attempt, "end_round", end_round_and_go), pytest.raises(RunError, match="deleted or moved"):
        tiny_run(out, settings=settings)
    assert not out.exists()


def test_a_run_that_has_lost_its_config_is_still_listed(tmp_path):
    (tiny_run(tmp_path / "run", settings={"steps": 1}).path / "run.json").unlink()
    (entry,) = status(tmp_path)
    assert entry["state"] == "failed" and "run.json is missing" in entry["error"]


def test_what_a_round_writes_does_not_grow_with_the_evaluations(tmp_path):
    folder = RunFolder(tmp_path)
    folder.create({})
    folder.attempt(1).mkdir(parents=True)
    attempt, sizes = Attempt(folder, 1, Progress.none({"agent": "table"}), 10**6, time.monotonic()), []
    for steps in range(1000, 5000):
        outcomes = {"success": float(steps == 1005), "return": 1.0}
        attempt.add_evaluation(Evaluation(agent="agent", steps=steps, seconds=1, outcomes=outcomes))
        if steps in (1010, 4999):
            attempt.end_round()
            sizes.append((folder.attempt(1) / "status.json").stat().st_size)
    assert sizes[1] < sizes[0] + 20
    assert attempt.running_status().progress.summary("agent") == attempt.progress.summary("agent")


def test_a_full_disk_names_the_episode_log(tmp_path):
    real_open = Path.open
    with patch.object(Path, "open", lambda path, mode: real_open(Path("/dev/full"), mode)):
        log = LogWriter(tmp_path, "table.arrow")
    with pytest.raises(OSError, match=r"No space.*table\.arrow"):
        for key in count():
            log.append(key, numbered([500]))
    with pytest.raises(OSError, match=r"No space.*table\.arrow"):
        log.close()


def test_prune_drops_the_replay_of_finished_runs_only_and_says_what_is_lost(tmp_path):
    done = tiny_run(tmp_path / "done")
    tiny_run(tmp_path / "kept", settings={"keep_episodes": True, "steps": 180})
    unfinished = shutil.copytree(done.path, tmp_path / "unfinished")
    (unfinished / "attempts/0001/status.json").unlink()
    expected, evaluation, before = essence(done), done.evaluate(), snapshot(tmp_path)

    assert prune(tmp_path, dry_run=True)[0]["bytes"] > 0 and snapshot(tmp_path) == before
    said = CliRunner().invoke(app, ["prune", str(tmp_path)]).output
    assert "replay of 1 run" in said and "cannot be extended" in said and said.count("Kept") == 2
    assert {path for path in before if not path.exists()} == {
        p for p in before if "/done/" in str(p) and p.suffix == ".arrow"
    }
    assert essence(tiny_run(done.path)) == expected and done.evaluate() == evaluation
    with pytest.raises(InputError, match="prune"):
        tiny_run(done.path, settings={"steps": 2000})
    (done.path / "attempts/0001/status.json").unlink()
    assert essence(tiny_run(done.path)) == expected


def test_a_run_says_when_its_code_or_kernels_changed_on_the_way(tmp_path, monkeypatch):
    for steps, number, kernels in (
        (180, 7, "Haswell"),
        (360, 7, "Haswell"),
        (540, 7, "SkylakeX"),
        (720, 8, "SkylakeX"),
    ):
        monkeypatch.setattr(revision, "REVISION", number)
        monkeypatch.setattr(revision, "blas_kernels", lambda kernels=kernels: [kernels])
        run = tiny_run(tmp_path, settings={"steps": steps})
    assert run.status["revision"] == 8
    assert run.status["changes"] == [
        "At 360 steps the BLAS kernels changed from Haswell to SkylakeX.",
        "At 540 steps the learning code changed from revision 7 to 8.",
    ]
    assert run.status["changes"][1] in CliRunner().invoke(app, ["status", str(tmp_path)]).output


def test_a_run_of_the_first_release_has_revision_0():
    assert json.loads((ROOT / "tests/format-1/attempts/0001/attempt.json").read_text()).get("revision") is None
    assert load(ROOT / "tests/format-1").status["revision"] == 0


@pytest.mark.parametrize(
    "uri",
    [
        "s3://key:hunter2@bucket/study",
        "abfs://account/study?sv=2024&sig=hunter2",
        "abfs://account/study?client_id=me&client_secret=hunter2",
        "s3://bucket/study?region=eu&hunter2",
        "s3://bucket/study?endpoint_override=me:hunter2@host",
        "s3://bucket/study?region=eu;token=hunter2",
        "s3://bucket/study#hunter2",
        "s3:/bucket?password=hunter2",
    ],
)
def test_a_uri_that_may_hold_a_secret_is_refused_without_repeating_it(uri):
    with pytest.raises(InputError) as refusal:
        locate(uri)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("settings", [{}, EVERY_ROUND], ids=["between rounds", "before a checkpoint"])
def test_a_deleted_runs_process_writes_nothing_into_a_new_run_at_the_same_path(tmp_path, settings):
    end_round, out, new = Attempt.end_round, tmp_path / "run", {}

    def be_replaced(attempt):
        end_round(attempt)
        if attempt.progress.rounds == 2 and not new:
            new["begun"] = True
            shutil.rmtree(out)
            new["run"] = essence(tiny_run(out, settings={"seed": 7}))

    with patch.object(Attempt, "end_round", be_replaced), pytest.raises(RunError, match="another experiment"):
        tiny_run(out, settings=settings)
    assert essence(load(out)) == new["run"]


def test_a_users_copy_of_a_checkpoint_is_neither_used_nor_deleted(tmp_path):
    run = tiny_run(tmp_path, settings={"steps": 360, **EVERY_ROUND})
    copy = shutil.copytree(tmp_path / "attempts/0001/checkpoints/000002", tmp_path / "attempts/0001/checkpoints/keep")
    before = snapshot(copy)
    assert run.evaluate()["trained_steps"] == 360
    tiny_run(tmp_path, settings=EVERY_ROUND)
    assert snapshot(copy) == before


def test_a_run_whose_newest_metrics_are_damaged_ends_with_the_weights_that_status_names(tmp_path):
    tiny_run(tmp_path, settings={"steps": 360})
    with patch.object(Attempt, "end", side_effect=OSError("killed")), pytest.raises(RunError):
        tiny_run(tmp_path, settings={"steps": 720})
    (tmp_path / "attempts/0002/metrics/000001.parquet").write_bytes(b"")
    run = tiny_run(tmp_path, settings={"steps": 360})
    assert (run.status["state"], run.status["steps"]) == ("done", run.evaluate()["trained_steps"])


def test_a_dangling_link_for_the_attempts_is_refused_and_a_broken_tensorboard_folder_is_not(tmp_path, caplog):
    tiny_run(tmp_path / "run", settings={"steps": 180})
    shutil.rmtree(tmp_path / "run/tensorboard")
    (tmp_path / "run/tensorboard").write_text("")
    assert (
        tiny_run(tmp_path / "run", settings={"steps": 360}).status["state"] == "done" and "TensorBoard" in caplog.text
    )
    shutil.rmtree(tmp_path / "run/attempts")
    (tmp_path / "run/attempts").symlink_to(tmp_path / "purged")
    with pytest.raises(InputError, match="attempts is not a folder"):
        tiny_run(tmp_path / "run")


def test_a_prune_that_could_delete_nothing_says_so_and_the_run_still_extends(tmp_path):
    tiny_run(tmp_path, settings={"steps": 360})
    with failing_io(next(tmp_path.rglob("*.arrow")), at=1):
        assert "Input/output error" in prune(tmp_path)[0]["error"]
    assert tiny_run(tmp_path).status["resumed_from_steps"] == 360


def test_status_lists_a_folder_that_it_cannot_read_and_a_linked_run_once(tmp_path):
    elsewhere = tiny_run(tmp_path / "elsewhere", settings={"steps": 1}).path
    shutil.copytree(elsewhere, tmp_path / "out/a")
    (tmp_path / "out/latest").symlink_to("a")
    (tmp_path / "out/linked").symlink_to(elsewhere)
    assert [Path(run["path"]).name for run in status(tmp_path / "out")] == ["a", "linked"]
    assert [bool(run["bytes"]) for run in prune(tmp_path / "out")] == [True, False]
    real = Path.iterdir

    def stale(path):
        if "/out/a" in str(path):
            raise OSError(errno.ESTALE, "Stale file handle")
        return real(path)

    with patch.object(Path, "iterdir", stale):
        assert [run["state"] for run in status(tmp_path / "out")] == ["failed", "done"]
