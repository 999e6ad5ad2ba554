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
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType

from echelon.core.errors import InputError, described, match, unknown
from echelon.core.storage import expanded
from echelon.envs.registry import kind_of
from echelon.envs.task import Task
from echelon.methods.method import Method
from echelon.methods.registry import METHODS, VARIANTS
from echelon.methods.settings import RunSettings
from echelon.methods.user_code import contained, seeded, seeded_method


@dataclass(frozen=True)
class Recipe:
    """A function that builds a `Method` from settings and a task, with its source if it is a user's."""

    name: str  # a user's is file.py:function, without the folder
    function: Callable[..., Method]
    sources: Mapping[str, str] | None = None  # by file name: a user's file, and those beside it that it imports
    folder: Path | None = None  # where those lie

    @property
    def settings(self) -> type[RunSettings]:
        """The class that the function's first parameter is annotated with."""
        parameters = list(inspect.signature(self.function).parameters.values())
        found = parameters[0].annotation if parameters else None
        if isinstance(found, str):  # under `from __future__ import annotations`
            found = self.function.__globals__.get(found)
        if not (isinstance(found, type) and issubclass(found, RunSettings)):
            raise InputError(f"{self.name} must take (settings, task), with settings annotated as a kind of Settings")
        return found

    def for_task(self, task: str) -> Recipe:
        """Returns the recipe for a task of this name. A built-in method may have a variant for its kind of task."""
        variant = VARIANTS.get((self.name, type(kind_of(task))))
        return replace(self, function=variant) if variant and self.function is METHODS[self.name] else self

    def build(self, settings: RunSettings, task: Task) -> Method:
        """Calls the function. A user's finds the global generators seeded, and leaves them as they were."""
        if not self.sources:
            return self.function(settings, task)
        with contained(), seeded(settings.seed, "build"):
            return self.function(settings, task)

    def for_workers(self, method: Method, settings: RunSettings) -> Method:
        """Returns the method as it is to be run: a user's with its global generators seeded."""
        return seeded_method(method, settings.threads, settings.seed) if self.sources else method

    def ship_by_value(self, cloudpickle: ModuleType) -> None:
        """Makes pickles carry a user's code with its objects, so that editing the files cannot change a live run."""
        if not self.sources:
            return
        if module := sys.modules.get(self.function.__module__):  # a driver has none, since it got the code by value
            cloudpickle.register_pickle_by_value(module)
        for file in self.sources:
            module = sys.modules.get(Path(file).stem)
            if module and Path(module.__file__ or "").parent == self.folder:  # and not a library of the same name
                cloudpickle.register_pickle_by_value(module)


def built_in_recipe(typed: str) -> Recipe:
    """Returns a registered method's recipe, by its name in any letter case."""
    if name := match(typed, METHODS):
        return Recipe(name, METHODS[name])
    raise InputError(unknown("method", typed, METHODS))


def find_recipe(typed: str) -> Recipe:
    """Returns the recipe for a built-in name, or for file.py:function, in which case the file is run."""
    if typed.endswith(".py"):
        raise InputError(f"name the method's function too, as {typed}:name")
    file, _, function = typed.rpartition(":")
    if not file.endswith(".py"):
        return built_in_recipe(typed)
    path = expanded(file).resolve()
    return _own_recipe(f"{path.name}:{function}", sources_of(path), path.parent)


def sources_of(path: Path) -> dict[str, str]:
    """Returns, by file name, the text of a user's file and of those beside it that it imports."""
    sources: dict[str, str] = {}
    try:
        _read_with_imports(path, sources)
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    return sources


def stored_recipe(name: str, sources: Mapping[str, str]) -> Recipe:
    """Returns a user's recipe from the copy that a run keeps."""
    folder = Path(tempfile.mkdtemp(prefix="echelon-method-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for file, source in sources.items():
        (folder / Path(file).name).write_text(source, "utf-8")
    return _own_recipe(name, sources, folder)


def _read_with_imports(path: Path, sources: dict[str, str]) -> None:
    source = decode_source(path.read_bytes())  # any line ends, and a byte-order mark
    sources[path.name] = source
    for module in _imported_modules(ast.parse(source, path.name)):
        beside = path.with_name(f"{module}.py")
        if beside.name not in sources and beside.is_file():
            _read_with_imports(beside, sources)


def _imported_modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def _own_recipe(name: str, sources: Mapping[str, str], folder: Path) -> Recipe:
    """Runs a user's file, and takes a function from it."""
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
