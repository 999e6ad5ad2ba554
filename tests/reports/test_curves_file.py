import shutil

import numpy as np
import pytest

from echelon.core.errors import InputError
from echelon.core.storage import StorePath
from echelon.reports import keep_curves
from echelon.reports.exports import data_files
from echelon.reports.records import read_runs
from tests.reports.invented import findings, invent
from tests.rigs import ROOT


def test_a_curves_file_gives_the_same_numbers_and_visits_as_the_run_folders(tmp_path):
    shutil.copytree(ROOT / "tests/format-1", tmp_path / "runs/real")
    for folder in ("a", "b"):
        invent(tmp_path / "runs" / folder, "td3", "AntPush", [0.1, 0.7], best=[(2, 0.6)], revisions=[1, 2])
    invent(tmp_path / "runs", "td3", "AntPush", [0.2], seed=1, state="failed", error="broken")
    file = keep_curves(tmp_path / "runs", tmp_path / "kept")
    assert list((tmp_path / "kept").iterdir()) == [file]
    original = findings(tmp_path / "runs")
    for top in (tmp_path / "kept", StorePath((tmp_path / "kept").as_uri())):
        kept = findings(top)
        assert data_files(kept) == data_files(original)
        assert np.array_equal(kept.runs[2].visits["hrl"], original.runs[2].visits["hrl"])


def test_keeping_runs_drops_none_and_never_replaces_a_finished_one_by_less(tmp_path):
    for name, state in {"a": "done", "b": "waiting", "e": "done"}.items():
        invent(tmp_path / "old", "hiro", "AntMaze", [1], name=name, state=state)
    for name, state in {"a": "waiting", "b": "done", "c": "failed", "d": "waiting"}.items():
        invent(tmp_path / "new", "hiro", "AntMaze", [0], name=name, state=state)
    keep_curves(tmp_path / "old", tmp_path / "kept")
    keep_curves(tmp_path / "new", tmp_path / "kept")
    assert [run.state for run in read_runs(tmp_path / "kept")] == ["done", "done", "failed", "waiting", "done"]


@pytest.mark.parametrize(("line", "told"), [(b"{", "is damaged"), (b'{"format": 2}', "upgrade Echelon")])
def test_an_unreadable_line_is_reported_as_a_failed_run_and_never_overwritten(tmp_path, line, told):
    invent(tmp_path / "runs", "hiro", "AntMaze", [1])
    file = keep_curves(tmp_path / "runs", tmp_path / "kept")
    file.write_bytes(file.read_bytes() + line)
    unreadable, intact = read_runs(tmp_path / "kept")
    assert (unreadable.state, intact.state) == ("failed", "done") and told in unreadable.note
    with pytest.raises(InputError, match=f"line 2 of .*{told}"):
        keep_curves(tmp_path / "runs", tmp_path / "kept")
    assert file.read_bytes().endswith(line)


def test_the_shipped_studies_can_all_be_read():
    runs = read_runs(ROOT / "benchmarks/curves")
    assert all(run.method for run in runs)
    assert sum(run.name.startswith("hierarchy-small/") for run in runs) == 66
