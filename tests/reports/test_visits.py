import shutil

from echelon.reports.records import read_runs
from tests.reports.invented import invent
from tests.rigs import ROOT


def test_visits_come_from_a_whole_file_and_a_damaged_one_costs_only_the_map(tmp_path):
    shutil.copytree(ROOT / "tests/format-1", tmp_path / "run")
    assert read_runs(tmp_path)[0].visits["hrl"][:, 2].sum() == 500
    for file in tmp_path.rglob("tables.safetensors"):
        file.write_bytes(file.read_bytes()[:-1] + b"!")
    (run,) = read_runs(tmp_path)
    assert run.visits == {} and run.evaluations


def test_a_copy_without_weights_has_its_visits_in_a_file_of_their_own(tmp_path):
    invent(tmp_path, "hiro", "AntMaze", [1], visits=[[16, 8, 3]])
    (run,) = read_runs(tmp_path)
    assert run.state == "done" and run.visits["hrl"].tolist() == [[16, 8, 3]]
