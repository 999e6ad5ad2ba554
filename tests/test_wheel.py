import shutil
import subprocess
import sys
import zipfile

from tests.rigs import ROOT

PACKAGES = [path.parent.name for path in ROOT.glob("*/__init__.py")]


def test_the_wheel_holds_every_source_file(tmp_path):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    sources = {f"echelon/{path.relative_to(tmp_path)}" for path in tmp_path.glob("*/**/*") if path.is_file()}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True, timeout=120)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("echelon/")} == sources
    assert any(name.endswith("licenses/LICENSE") for name in zipfile.ZipFile(wheel).namelist())
