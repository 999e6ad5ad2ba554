import pytest

from echelon.core.storage import is_file


def test_an_error_is_not_taken_for_a_missing_file(tmp_path):
    (file := tmp_path / "file").touch()
    assert is_file(file)
    assert not any(map(is_file, [tmp_path, tmp_path / "missing", file / "below"]))
    (loop := tmp_path / "loop").symlink_to(loop)
    with pytest.raises(OSError, match="symbolic links"):
        is_file(loop)
