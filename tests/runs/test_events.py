"""TensorBoard's own reader finds each committed metric row once."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pyarrow.fs
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from echelon.core import storage as stores
from echelon.core.errors import RunError
from echelon.runs.attempt import Attempt
from echelon.runs.events import EventFile
from echelon.runs.folder import RunFolder
from echelon.runs.progress import Progress


def begin(path, number):
    fresh = Progress(agents={"agent": "table"}, steps={"table": 0})
    folder = RunFolder(path)
    stores.write(path / "run.json", b"{}")
    folder.attempt(number).mkdir(parents=True)
    return Attempt(folder, number, fresh, 100, time.monotonic())


def commit(attempt, *steps):
    for each in steps:
        attempt.log(each, {"loss": each / 2})
    attempt.commit({"weights": {}}, [], {})
    return attempt


def stored(path):
    """Every row in the files, with none of the purging that TensorBoard does."""
    events = [event for file in sorted(path.rglob("*tfevents*")) for event in LegacyEventFileLoader(str(file)).Load()]
    return [(event.step, value.simple_value) for event in events for value in event.summary.value]


def rows(*steps):
    return [(each, each / 2) for each in steps]


def test_a_running_tensorboard_follows_a_run_through_a_resume(tmp_path):
    first = commit(begin(tmp_path, 1), 1, 2)
    board = EventAccumulator(str(tmp_path / "tensorboard"))

    def shown():
        return [event.step for event in board.Reload().Tensors("loss")]

    assert shown() == [1, 2]
    commit(first, 3).log(4, {"loss": 99})
    assert shown() == [1, 2, 3]
    commit(commit(begin(tmp_path, 2), 4), 5)
    assert shown() == [1, 2, 3, 4, 5] and stored(tmp_path) == rows(1, 2, 3, 4, 5)


@pytest.mark.parametrize("harm", ["not written", "torn", "deleted"])
def test_a_resume_repairs_the_file(tmp_path, monkeypatch, harm):
    first, file = commit(begin(tmp_path, 1), 1), tmp_path / "tensorboard/0001.tfevents"
    with monkeypatch.context() as patch:
        if harm == "not written":
            patch.setattr(EventFile, "add", lambda *_: None)
        commit(first, 2)
    if harm == "torn":
        file.write_bytes(file.read_bytes()[:-5])
    if harm == "deleted":
        shutil.rmtree(file.parent)
    commit(begin(tmp_path, 2), 3)
    assert stored(tmp_path) == rows(1, 2, 3)


def test_the_rows_of_a_damaged_checkpoint_are_dropped(tmp_path):
    first = commit(commit(begin(tmp_path, 1), 1), 2, 3)
    (first.path / "checkpoints/000002/manifest.json").write_text("")
    commit(begin(tmp_path, 2), 2)
    assert stored(tmp_path) == rows(1, 2)


def test_a_stale_attempt_adds_nothing(tmp_path):
    stale = commit(begin(tmp_path, 1), 1)
    commit(begin(tmp_path, 1_800_000_000_000), 2)
    with pytest.raises(RunError, match="taken over"):
        commit(stale, 2, 3)
    assert stored(tmp_path) == rows(1, 2)


def test_a_store_gets_the_same_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "echelon.core.storage.store_path.file_system", lambda uri: (pyarrow.fs.LocalFileSystem(), str(tmp_path))
    )
    for folder in ("tensorboard", *(f"attempts/000{n}/{f}" for n in (1, 2) for f in ("metrics", "checkpoints/000001"))):
        (tmp_path / folder).mkdir(parents=True)  # an object store needs no folders
    monkeypatch.setattr(Attempt, "check_newest", lambda self: [self.path])
    for number in (1, 2):
        commit(begin(stores.StorePath("store://run"), number), number)
    assert [event.step for event in EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tensors("loss")] == [1, 2]


def test_values_beyond_single_precision_do_not_stop_a_run(tmp_path):
    attempt = begin(tmp_path, 1)
    attempt.log(1, {"huge": 1e300, "undefined": np.nan})
    np.testing.assert_equal(stored(commit(attempt).folder.path), [(1, np.inf), (1, np.nan)])


def test_writing_loads_nothing_heavy():
    program = "import sys, echelon.runs.events; assert not {'torch', 'tensorflow', 'boto3'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)
