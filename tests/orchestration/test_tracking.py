"""Weights & Biases. The real library runs offline, and a stand-in for it fails or hangs."""

import json
import struct
from unittest.mock import patch

import pytest

from echelon.orchestration import InputError, RunError, resume, suite
from echelon.orchestration.tracking import uploader
from echelon.runs.attempt import Attempt
from tests.rigs import essence, suite_file, tiny_run

SHORT = {"steps": 540, "eval_every": 180, "eval_episodes": 1}
BLOCK = 32768  # W&B's files are LevelDB logs: blocks of chunks, each after a header of 7 bytes
HEADER = 7


@pytest.fixture(autouse=True)
def offline(tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    for name in ("DIR", "CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path))


def records(file):
    from wandb.proto.wandb_internal_pb2 import Record

    data, at, content = file.read_bytes(), HEADER, b""
    while at < len(data):
        if BLOCK - at % BLOCK < HEADER:
            at += BLOCK - at % BLOCK
        _, length, kind = struct.unpack_from("<IHB", data, at)
        content += data[at + HEADER : at + HEADER + length]
        at += HEADER + length
        if kind in (1, 4):  # a whole record, or its last chunk
            yield Record.FromString(content)
            content = b""


def uploaded(folder):
    """Returns each W&B run's name, group and rows, by its id."""
    runs = {}
    for file in sorted(folder.glob("wandb/offline-run-*/*.wandb")):
        for record in records(file):
            if record.HasField("run"):
                about = {"name": record.run.display_name, "group": record.run.run_group, "rows": []}
                rows = runs.setdefault(record.run.run_id, about)["rows"]
            values = {item.key or item.nested_key[0]: json.loads(item.value_json) for item in record.history.item}
            rows_here = [(name, values["steps"], value) for name, value in values.items() if "/" in name]
            if rows_here:
                rows += [row for row in rows_here if not row[0].startswith(("speed/", "wait/"))]
    return runs


@pytest.mark.slow
def test_a_run_is_one_wandb_run_with_each_row_once_after_a_crash_and_a_late_start(tmp_path):
    out = tmp_path / "run"
    tiny_run(out, "td3", settings=SHORT, callback=lambda evaluation: evaluation.stop())
    with patch.object(Attempt, "commit", side_effect=OSError("the power went")), pytest.raises(RunError, match="power"):
        tiny_run(out, "td3", settings=SHORT, wandb="study")
    (crashed,) = uploaded(tmp_path).values()
    assert max(steps for _, steps, _ in crashed["rows"]) == 540  # live, since no checkpoint has that round
    run = resume(out, allow_import=True, steps=720, in_process=True, progress=False, wandb="study")
    (copy,) = uploaded(tmp_path).values()
    assert sorted(copy["rows"]) == essence(run)["metrics"]
    assert "wandb" not in json.dumps(run.config)


@pytest.mark.slow
def test_a_suites_seeds_share_a_group_whether_they_were_done_before_or_not(tmp_path):
    suite(suite_file(tmp_path / "a.toml", "td3", seeds=[0], **SHORT), out=tmp_path / "out", in_process=True)
    file = suite_file(tmp_path / "a.toml", "td3", seeds=[0, 1], **SHORT)
    statuses = suite(file, out=tmp_path / "out", in_process=True, wandb="study")
    first, second = sorted(uploaded(tmp_path).values(), key=lambda run: run["name"])
    assert [first["name"], second["name"]] == [status["path"].rpartition("/")[2] for status in statuses]
    assert first["group"] == second["group"] and "seed" not in first["group"]
    assert len(first["rows"]) == len(second["rows"]) > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", ["raise OSError('no network')", "import os; os.abort()", "import time; time.sleep(999)"]
)
def test_a_wandb_that_fails_or_hangs_does_not_harm_training(tmp_path, monkeypatch, fault):
    (tmp_path / "library").mkdir()
    (tmp_path / "library/wandb.py").write_text(fault)
    monkeypatch.syspath_prepend(tmp_path / "library")
    monkeypatch.setattr(uploader, "CLOSING_SECONDS", 2)
    assert tiny_run(tmp_path / "run", "td3", settings=SHORT, wandb="study").status["state"] == "done"
    assert not (tmp_path / "run" / uploader.RECORD).exists()  # so a later call sends every row


@pytest.mark.parametrize("project", ["", "a/b/c", "what?", True])
def test_a_bad_project_is_refused_before_anything_is_written(tmp_path, project):
    with pytest.raises(InputError, match="wandb"):
        tiny_run(tmp_path / "run", "td3", wandb=project)
    assert not (tmp_path / "run").exists()
