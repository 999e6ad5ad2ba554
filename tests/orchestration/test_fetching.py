"""Packing a job's results. `ray/test_cluster.py` fetches them from a real cluster."""

import shutil
import tarfile

import pytest

from echelon.orchestration.jobs.fetching import _pack
from tests.rigs import ROOT


def test_a_file_that_cannot_be_looked_at_is_not_left_out_in_silence(tmp_path):
    run = shutil.copytree(ROOT / "tests" / "format-1", tmp_path / "out" / "run")
    archive = tmp_path / "results.tar"
    _pack(run.parent, archive, episodes=False)
    with tarfile.open(archive) as tar:
        assert {"run/run.json", "run/attempts/0001/attempt.json", "run/attempts/0001/status.json"} <= {*tar.getnames()}

    status = run / "attempts" / "0001" / "status.json"
    status.unlink()
    status.symlink_to(status)  # so `stat` fails, with another error than for a missing file
    with pytest.raises(OSError, match=r"status\.json"):
        _pack(run.parent, archive, episodes=False)
