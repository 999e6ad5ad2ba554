"""Finding a method by its name, in a user's file, or as a Python function."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from echelon.actors.behaviours import WithPretrained
from echelon.core.errors import InputError, match, unknown
from echelon.core.storage import expanded
from echelon.envs.registry import kind_of
from echelon.envs.task import Task
from echelon.learners.initial_weights import initial_weights
from echelon.methods.method import Method
from echelon.methods.registry import METHODS, VARIANTS
from echelon.methods.settings import RunSettings
from echelon.methods.user_code import contained, seeded, seeded_method
from echelon.orchestration.config.functions.recording import has_script, rebuild, record
from echelon.orchestration.config.user_files import run_file, run_stored, sources_of

MethodFunction = Callable[..., Method]


@dataclass(frozen=True)
class Recipe:
    """A function that builds a `Method` from settings and a task, with its source if it is a user's."""

    name: str  # a user's is file.py:function, without the folder, or function() if it was given as one
    function: Callable[..., Method]
    # By file name: a user's file, and those beside it that it imports. Or else what `record` makes of a function.
    sources: Mapping[str, str] | None = None
    folder: Path | None = None  # where those lie

    @property
    def settings(self) -> type[RunSettings]:
        """The class that the function's first parameter is annotated with."""
        parameters = list(inspect.signature(self.function, annotation_format=Format.FORWARDREF).parameters.values())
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
        method = _telling_of_pretrained(method)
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


def _telling_of_pretrained(method: Method) -> Method:
    pretrained = frozenset(name for name, network in method.networks.items() if initial_weights(network.settings))
    if not pretrained:
        return method
    behaviours = {table: WithPretrained(behaviour, pretrained) for table, behaviour in method.behaviours.items()}
    return replace(method, behaviours=behaviours)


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
    sources = sources_of(path)
    return _from_module(f"{path.name}:{function}", run_file(path.name, sources, path.parent), sources, path.parent)


def function_recipe(function: MethodFunction) -> Recipe:
    """Returns the recipe for a method that is given as a Python function."""
    for name, built_in in METHODS.items():
        if function is built_in:
            return Recipe(name, function)
    if not inspect.isfunction(function):
        raise InputError(f"a method is a name, or a function of (settings, task) written with def, not {function!r}")
    name = f"{function.__name__}()"
    _ = Recipe(name, function).settings  # which refuses another kind of function
    return Recipe(name, function, record(function, name))


def stored_recipe(name: str, sources: Mapping[str, str]) -> Recipe:
    """Returns a user's recipe from the copy that a run keeps."""
    if has_script(sources):
        return Recipe(name, rebuild(sources), sources)
    module, folder = run_stored(name.rpartition(":")[0], sources)
    return _from_module(name, module, sources, folder)


def _from_module(name: str, module: ModuleType, sources: Mapping[str, str], folder: Path) -> Recipe:
    file, _, function = name.rpartition(":")
    functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
    if function not in functions:
        raise InputError(f"{file}: {unknown('function', function, functions)}")
    return Recipe(name, getattr(module, function), sources, folder)
