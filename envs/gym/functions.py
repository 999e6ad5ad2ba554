"""Tasks that are given as a function which makes an environment."""

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from pickle import loads
from typing import Any

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec

from echelon.core.errors import InputError
from echelon.core.pickling import dumps

MakeEnv = Callable[..., gymnasium.Env[Any, Any]]
PREFIX = "function/"  # of such a task's name
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def register_function(function: MakeEnv, name: str) -> str:
    """Registers a function as a task in this process, and returns its name, such as `function/make_arm-1f0c9a2e`."""
    gymnasium.registry[name] = EnvSpec(name, _ByValue(function))
    return name


@dataclass(frozen=True)
class _ByValue:
    """A function whose pickle carries its module's code, since a worker may be unable to import that module."""

    function: MakeEnv

    def __call__(self, **args: Any) -> gymnasium.Env[Any, Any]:
        if "render_mode" in args and not _takes(self.function, "render_mode"):
            del args["render_mode"]  # a video asks for it, and the function may have set it itself
        env = self.function(**args)
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"a task's function must return one gymnasium.Env, and this one returned {env!r:.60}")
        return env

    def __deepcopy__(self, memo: object) -> _ByValue:
        return self  # Gymnasium copies a spec whenever it makes or wraps an environment

    def __reduce__(self) -> tuple[Any, ...]:
        module = sys.modules.get(getattr(_unwrapped(self.function), "__module__", ""))
        already_by_value = cloudpickle.list_registry_pickle_by_value()
        if module is None or _is_library(module.__name__) or module.__name__ in already_by_value:
            return _from_pickle, (dumps(self.function),)
        cloudpickle.register_pickle_by_value(module)
        try:
            return _from_pickle, (dumps(self.function),)
        finally:
            cloudpickle.unregister_pickle_by_value(module)


def _takes(function: MakeEnv, keyword: str) -> bool:
    parameters = inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
    return keyword in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _from_pickle(pickled: bytes) -> _ByValue:
    return _ByValue(loads(pickled))


def _unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    return _unwrapped(function.func) if isinstance(function, partial) else function


def _is_library(module_name: str | None) -> bool:
    """Returns whether a module is installed, or is part of Python or of Echelon. Its code is then known by name."""
    package = str(module_name).partition(".")[0]
    file = Path(getattr(sys.modules.get(str(module_name)), "__file__", None) or "")
    is_installed = not _LIBRARY_FOLDERS.isdisjoint(file.parts)
    return package != "__main__" and (is_installed or package == "echelon" or package in sys.stdlib_module_names)
