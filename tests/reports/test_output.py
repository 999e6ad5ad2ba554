import json

import pytest

from echelon.core.errors import InputError
from echelon.core.storage import StorePath
from echelon.reports.output import SIGNATURE, Destination
from tests.reports.invented import contents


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
