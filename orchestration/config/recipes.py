"""Finding a method by its name, or in a user's file."""

from __future__ import annotations

import ast
import atexit
import hashlib
import importlib
import inspect
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from echelon.core.errors import InputError, described, match, unknown
from echelon.core.storage import expanded
from echelon.envs.task import Task
from echelon.methods.method import Method
from echelon.methods.registry import METHODS
from echelon.methods.settings import RunSettings
from echelon.methods.user_code import contained, seeded, seeded_method


@dataclass(frozen=True)
class Recipe:
    name: str  # a user's is file.py:function, without the folder
    function: Callable[..., Method]
    sources: Mapping[str, str] | None = None  # by file name: a user's file, and those beside it that it imports
    folder: Path | None = None  # where those lie

    @property
    def settings(self) -> type[RunSettings]:
        """The class that the function's first parameter is annotated with."""
        found = next((p.annotation for p in inspect.signature(self.function).parameters.values()), None)
        if isinstance(found, str):
            found = self.function.__globals__.get(found)
        if not (isinstance(found, type) and issubclass(found, RunSettings)):
            raise InputError(f"{self.name} must take (settings, task), with settings annotated as a kind of Settings")
        return found

    def build(self, settings: RunSettings, task: Task) -> Method:
        if not self.sources:
            return self.function(settings, task)
        with contained(), seeded(settings.seed, "build"):
            return self.function(settings, task)

    def for_workers(self, method: Method, settings: RunSettings) -> Method:
        """The method as it is to be run: a user's with its global generators seeded."""
        return seeded_method(method, settings.threads) if self.sources else method

    def ship_by_value(self, cloudpickle: ModuleType) -> None:
        """Send a user's code along with its objects, so that editing the files cannot change a live run."""
        if self.sources:
            for name in (self.function.__module__, *(Path(file).stem for file in self.sources)):
                module = sys.modules.get(name)
                if module and (name == self.function.__module__ or Path(module.__file__ or "").parent == self.folder):
                    cloudpickle.register_pickle_by_value(module)


def built_in_recipe(typed: str) -> Recipe:
    if name := match(typed, METHODS):
        return Recipe(name, METHODS[name])
    raise InputError(unknown("method", typed, METHODS))


def find_recipe(typed: str) -> Recipe:
    if typed.endswith(".py"):
        raise InputError(f"name the method's function too, as {typed}:name")
    file, _, function = typed.rpartition(":")
    if not file.endswith(".py"):
        return built_in_recipe(typed)
    path = expanded(file).resolve()
    return _own_recipe(f"{path.name}:{function}", sources_of(path), path.parent)


def sources_of(path: Path) -> dict[str, str]:
    """By file name, the text of a user's file and of those beside it that it imports."""
    sources: dict[str, str] = {}
    try:
        _read_with_imports(path, sources)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    return sources


def stored_recipe(name: str, sources: Mapping[str, str]) -> Recipe:
    """A user's method from the copy that a run keeps."""
    folder = Path(tempfile.mkdtemp(prefix="echelon-method-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for file, source in sources.items():
        (folder / Path(file).name).write_text(source, "utf-8")
    return _own_recipe(name, sources, folder)


def _read_with_imports(path: Path, sources: dict[str, str]) -> None:
    source = sources[path.name] = decode_source(path.read_bytes())  # any line ends, and a byte-order mark
    for node in ast.walk(ast.parse(source, path.name)):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for name in [node.module] if isinstance(node, ast.ImportFrom) and node.module else names:
            if (beside := path.with_name(f"{name}.py")).name not in sources and beside.is_file():
                _read_with_imports(beside, sources)


def _own_recipe(name: str, sources: Mapping[str, str], folder: Path) -> Recipe:
    """Run a user's file, and take a function from it."""
    file, _, function = name.rpartition(":")
    source = sources[file]
    sys.path.insert(0, str(folder))
    for helper in sources.keys() - {file}:
        sys.modules.pop(Path(helper).stem, None)  # or an earlier import would stand in for the recorded text
    importlib.invalidate_caches()
    module = ModuleType(f"echelon_method_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    sys.modules[module.__name__] = module  # dataclasses and pydantic look their module up here
    try:
        with contained(), seeded("load"):
            exec(compile(source, file, "exec", dont_inherit=True), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} failed as it was loaded: {described(error)}") from error
    functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
    if function not in functions:
        raise InputError(f"{file}: {unknown('function', function, functions)}")
    return Recipe(name, getattr(module, function), sources, folder)
