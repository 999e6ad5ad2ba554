import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

from benchmarks import keep
from echelon.cli.main import app
from echelon.core.errors import InputError
from echelon.core.storage import StorePath
from echelon.reports import panels, report
from echelon.reports.exports import data_files
from echelon.reports.language import language_tables
from echelon.reports.output import SIGNATURE, Destination
from echelon.reports.records import read_runs
from tests.reports.invented import findings, invent
from tests.rigs import ROOT


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_real_run_gives_the_same_bytes_from_a_store_as_from_a_disk(tmp_path):
    shutil.copytree(ROOT / "tests/format-1", tmp_path / "run")
    before = contents(tmp_path / "run")
    report(tmp_path / "run", tmp_path / "disk/a.html")
    (tmp_path / "store/a_files").mkdir(parents=True)
    report(StorePath((tmp_path / "run").as_uri()), tmp_path / "store/a.html")
    written = contents(tmp_path / "disk")
    assert written == contents(tmp_path / "store") and contents(tmp_path / "run") == before
    assert written["a_files/exploration-maps.pdf"].startswith(b"%PDF")
    assert written["a_files/baselines-time.png"].startswith(b"\x89PNG")


def test_visits_come_from_a_whole_file_and_a_damaged_one_costs_only_the_map(tmp_path):
    shutil.copytree(ROOT / "tests/format-1", tmp_path / "run")
    assert read_runs(tmp_path)[0].visits["hrl"][:, 2].sum() == 500
    for file in tmp_path.rglob("tables.safetensors"):
        file.write_bytes(file.read_bytes()[:-1] + b"!")
    (run,) = read_runs(tmp_path)
    assert run.visits == {} and run.evaluations


def test_a_map_puts_each_cell_where_it_lies_in_the_maze(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [1], visits=[[16, 8, 3], [-1, 0, 1]])
    panels.visits(axes := Figure().subplots(), findings(tmp_path).series[0])
    left, _, bottom, _ = axes.images[0].get_extent()
    heat = axes.images[0].get_array()
    assert {(x + left, y + bottom): heat[y, x] for y, x in np.argwhere(~heat.mask)} == {(16, 8): 0.75, (-1, 0): 0.25}


def test_the_kept_runs_can_all_be_read():
    kept = ROOT / "benchmarks/curves"
    assert all(run.method and (kept / run.name / "run.json").exists() for run in findings(kept).runs)


def test_keeping_runs_drops_none_and_never_replaces_a_finished_one_by_less(tmp_path):
    invent(tmp_path / "kept", "hiro", "AntMaze", [1], name="a")
    invent(tmp_path / "kept", "hiro", "AntMaze", [], name="b", state="waiting", seed=1)
    for seed, (name, state) in enumerate(zip("abcd", ("waiting", "done", "failed", "waiting"), strict=True)):
        invent(tmp_path / "new", "hiro", "AntMaze", [0], name=name, state=state, seed=seed)
    keep.main(tmp_path / "new", tmp_path / "kept")
    assert [run.state for run in read_runs(tmp_path / "kept")] == ["done", "done", "failed", "waiting"]


def test_a_pool_of_tasks_that_are_read_at_different_steps_has_no_one_number_of_steps(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [1, 1])
    invent(tmp_path, "hiro", "AntPush", [1])
    rows = csv.DictReader(data_files(findings(tmp_path))["interquartile-means.csv"].decode().splitlines())
    assert [row["steps"] for row in rows] == ["", "200000", "100000"]


def test_a_report_replaces_and_removes_only_what_it_wrote(tmp_path):
    destination, folder = Destination.of(tmp_path, None), tmp_path / "report_files"
    destination.write(SIGNATURE, dict.fromkeys(["kept.csv", "stale.csv", "edited.csv"], b"old"))
    for name in ("edited.csv", "notes.txt"):
        (folder / name).write_bytes(b"mine")
    destination.write(SIGNATURE, {"kept.csv": b"new"})
    after = contents(folder)
    assert json.loads(after.pop("written.json"))
    assert after == {"kept.csv": b"new", "edited.csv": b"mine", "notes.txt": b"mine"}


@pytest.mark.parametrize("taken", ["report.html", "report_files", "report_files/a.csv", "report_files/written.json"])
def test_someone_elses_file_is_refused_and_nothing_is_written(tmp_path, taken):
    (tmp_path / taken).parent.mkdir(exist_ok=True)
    (tmp_path / taken).write_bytes(b"mine")
    with pytest.raises(InputError, match="not as a report wrote it"):
        Destination.of(tmp_path, None).write(SIGNATURE, {"a.csv": b"", "b.csv": b""})
    assert contents(tmp_path) == {taken: b"mine"}


def test_the_files_of_a_page_in_a_store_lie_beside_it(tmp_path):
    assert str(Destination.of(tmp_path, f"{tmp_path}/a.b.HTML").folder) == f"{tmp_path}/a.b_files"
    page = StorePath(tmp_path.as_uri()) / "a.html"
    assert str(Destination.of(tmp_path, page).folder) == f"{tmp_path}/a_files"


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["absent"], "not a folder"),
        (["empty"], "no runs"),
        (["runs", "--out", "a.pdf"], "ends in .html"),
        (["runs", "--steps", "many"], "whole number"),
    ],
)
def test_bad_input_exits_2(tmp_path, monkeypatch, words, told):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    invent(tmp_path / "runs", "hiro", "AntMaze", [1])
    result = CliRunner().invoke(app, ["report", *words])
    assert result.exit_code == 2 and told in result.stderr


def test_the_command_loads_nothing_heavy_until_it_runs():
    program = (
        "import sys, echelon.cli.report, echelon.reports; sys.exit(bool({'matplotlib', 'scipy'} & {*sys.modules}))"
    )
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


def test_the_language_tables_give_the_last_evaluations_mean_and_range(tmp_path):
    for seed, (alone, asked) in enumerate([(0.8, 0.5), (0.9, 0.3)]):
        curves = {"language-5": [0, alone], "overseen-5": [{"success": 1, "interventions": asked}]}
        curves |= {"language-50": [0, 1], "overseen-50": [{"success": 1, "interventions": 0}], "controller": [1, 1]}
        invent(tmp_path, "language", "Rooms6", curves, seed=seed, demonstrations=[5, 50], hold=0)
    invent(tmp_path, "language", "Rooms6", [], state="failed", demonstrations=[5, 50], hold=8)
    invent(tmp_path, "ppo", "Rooms6", [0, 0], reward="sparse")
    first, second = language_tables(findings(tmp_path).series)
    assert [" | ".join(row[1:]) for row in first.rows] == [
        "language | 5 | 2 | 85.0 (80.0 to 90.0) | 100.0 | 0.40 (0.30 to 0.50)",
        "language | 50 | 2 | 100.0 | 100.0 | 0.00",
        "language hold=8 | 5 | 0 of 1 (1 unfinished) | – | – | –",
        "language hold=8 | 50 | 0 of 1 (1 unfinished) | – | – | –",
    ]
    assert second.rows[0] == ["Rooms6", "flat PPO, sparse reward", "200k", "1", "0.0", "−1.00"]
    assert "simulated overseer" in first.markdown() and "| Rooms6 | flat PPO, sparse reward |" in second.markdown()
