import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.rigs import ROOT

pytestmark = pytest.mark.slow
PACKAGES = [path.parent.name for path in ROOT.glob("*/__init__.py")]


def test_the_wheel_holds_every_source_file(tmp_path):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path)
    files = [path.relative_to(tmp_path) for path in tmp_path.glob("*/**/*") if path.is_file()]
    sources = {f"echelon/{file}".replace("echelon/api/", "echelon/") for file in files}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True, timeout=120)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("echelon/")} == sources
    assert any(name.endswith("licenses/LICENSE") for name in zipfile.ZipFile(wheel).namelist())


def test_importing_echelon_loads_nothing_else_and_gives_the_main_functions():
    program = (
        "import sys, echelon;"
        "assert not {'numpy', 'pydantic', 'ray', 'torch'} & set(sys.modules);"
        "assert all(callable(getattr(echelon, name)) for name in ('train', 'suite', 'load', 'status', 'report'));"
        "from importlib.metadata import version; assert version('echelon-rl') == echelon.__version__"
    )
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
