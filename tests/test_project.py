"""The package as it is installed, and the manual."""

import re
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest

from echelon.orchestration import dry_run
from echelon.orchestration.experiment import plan
from echelon.orchestration.overrides import from_file
from tests.rigs import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "deploy/README.md", *sorted(ROOT.glob("docs/*.md"))]
PACKAGES = [path.parent.name for path in ROOT.glob("*/__init__.py")]


def blocks(language):
    return [block for page in PAGES for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)]


def test_the_wheel_holds_every_source_file(tmp_path):
    for name in PACKAGES:
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    sources = {f"echelon/{path.relative_to(tmp_path)}" for path in tmp_path.glob("*/**/*") if path.is_file()}
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=tmp_path, check=True, timeout=120)
    (wheel,) = tmp_path.glob("dist/*.whl")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if name.startswith("echelon/")} == sources


def test_the_settings_page_is_current():
    page = runpy.run_path(ROOT / "docs/make_settings.py")["page"]()
    assert (ROOT / "docs/settings.md").read_text() == page, "run python docs/make_settings.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_manuals_config_files_are_valid(tmp_path):
    assert blocks("toml")
    for block in blocks("toml"):
        (tmp_path / "a.toml").write_text(block)
        if "methods =" in block:
            assert dry_run(tmp_path / "a.toml", out=tmp_path / "out")["runs"]
        else:
            assert plan("hiro", "AntMaze", from_file(tmp_path / "a.toml")).config() != plan("hiro", "AntMaze").config()


def test_the_manual_shows_the_example_as_it_is():
    assert (ROOT / "examples/count_explorer.py").read_text() in blocks("python")


def test_the_readmes_python_runs(tmp_path):
    program = blocks("python")[0].replace('"200k"', '"8k", eval_episodes=2')
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, timeout=180)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "results/point/run.json").exists()
