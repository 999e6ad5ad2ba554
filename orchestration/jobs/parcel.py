"""The folder that travels with a job: Echelon itself, the user's files, and what to do."""

from __future__ import annotations

import hashlib
import json
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import echelon
import echelon.core
from echelon.core.errors import InputError
from echelon.core.storage import expanded
from echelon.orchestration.config.recipes import sources_of

ORDERS = "echelon-job.json"
_SCRIPT = "echelon-job.sh"
ENTRYPOINT = f". ./{_SCRIPT}"
PACKED = "Packed: "  # how a job says that results are ready to download
_LEFT_OUT = ("__pycache__", ".git", ".venv", ".gitignore", ".rayignore")  # Ray would obey the last two
_MOST_BYTES = 100 * 2**20  # Ray's limit
# Ray tells a job of any cluster on its machine, and the `python` on the PATH need not be the one that has Ray. The
# raylet that started the job knows both. A job with packages of its own has the right `python`.
_ADDRESS = r"""raylet=$(sed -n 's/^PPid:\s*//p' "/proc/$PPID/status")
option() { tr '\0' '\n' <"/proc/$raylet/cmdline" | sed -n "s/^--$1=\([^ ]*\).*/\1/p"; }
address=$(option gcs-address)
export RAY_ADDRESS="${address:-$RAY_ADDRESS}"
"""
_PYTHON = "python=$(option python_worker_command)\n"
_START = 'exec "${python:-python}" -m echelon.orchestration.jobs.entry\n'


class Parcel:
    def __init__(self, folder: Path) -> None:
        self.folder, self._bytes = folder, 0
        self._methods: dict[Path, str] = {}
        self._copy(Path(echelon.__file__), Path("echelon", "__init__.py"))
        for package in _subpackages():
            self._copy(package, Path("echelon", package.name))
        about = f"Metadata-Version: 2.1\nName: echelon-rl\nVersion: {echelon.__version__}\n"
        self._write(Path(f"echelon_rl-{echelon.__version__}.dist-info", "METADATA"), about)

    def add(self, path: Path) -> None:
        """A file or folder keeps its path from the current folder, or else only its name."""
        if not (path := expanded(path).absolute()).exists():
            raise InputError(f"cannot ship {path}: it does not exist")
        inside = path.is_relative_to(Path.cwd()) and ".." not in path.parts
        self._copy(path, path.relative_to(Path.cwd()) if inside else Path(path.resolve().name))

    def add_method(self, typed: str) -> str:
        """Pack a user's method, and give its name within the parcel."""
        file, _, function = typed.rpartition(":")
        if not file.endswith(".py"):
            return typed
        if (path := expanded(file).resolve()) not in self._methods:
            place = Path("echelon-methods", str(len(self._methods)))
            if path.is_relative_to(Path.cwd()):  # beside whatever else is shipped from its folder
                place = path.parent.relative_to(Path.cwd())
            for name, source in sources_of(path).items():
                self._write(place / name, source)
            self._methods[path] = str(place / path.name)
        return f"{self._methods[path]}:{function}"

    def add_task(self, typed: str) -> None:
        """Pack the module of `module:Id-v0` if it is the user's own, and not an installed library."""
        top = typed.strip().rpartition(":")[0].partition(".")[0]
        if not (top and (spec := find_spec(top))):
            return
        for path in map(Path, spec.submodule_search_locations or [spec.origin or ""]):
            if not {"site-packages", "dist-packages"} & set(path.parts) and not path.is_relative_to(sys.base_prefix):
                self._copy(path, Path(path.name))
                for name, source in (sources_of(path) if path.is_file() else {}).items():
                    self._write(Path(name), source)

    def add_data(self, file: str) -> str:
        """Pack a data file that a setting names, and give its path within the parcel."""
        path = expanded(file).resolve()
        place = Path("echelon-data", hashlib.sha256(bytes(path)).hexdigest()[:8], path.name)
        if not (self.folder / place).exists():
            self._copy(path, place)
        return str(place) if path.exists() else file

    def seal(self, orders: Mapping[str, Any], own_packages: bool) -> None:
        self._write(Path(_SCRIPT), _ADDRESS + _PYTHON * (not own_packages) + _START)
        self._write(Path(ORDERS), json.dumps(orders, default=str))

    def _copy(self, path: Path, to: Path) -> None:
        if path.is_dir():
            for inner in sorted(path.iterdir()):
                if inner.name not in _LEFT_OUT:
                    self._copy(inner, to / inner.name)
        elif path.is_file():
            self._bytes += path.stat().st_size
            if self._bytes > _MOST_BYTES:
                raise InputError(f"with {path}, the job is past Ray's limit of 100 MiB; put large files on the cluster")
            (self.folder / to).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, self.folder / to)

    def _write(self, to: Path, text: str) -> None:
        (self.folder / to).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / to).write_text(text, "utf-8")


def _subpackages() -> list[Path]:
    """They lie side by side, both in a checkout and when installed."""
    folders = [marker.parent for marker in Path(echelon.core.__file__).parent.parent.glob("*/__init__.py")]
    return [folder for folder in folders if find_spec(f"echelon.{folder.name}")]


@contextmanager
def parcel(ship: Sequence[Path] = ()) -> Iterator[Parcel]:
    with tempfile.TemporaryDirectory(prefix="echelon-job-") as folder:
        packed = Parcel(Path(folder))
        for path in ship:
            packed.add(path)
        yield packed
