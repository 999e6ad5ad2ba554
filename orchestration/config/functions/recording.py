"""What a run stores of a function, and getting the function back from that."""

import inspect
import sys
from annotationlib import Format, get_annotations
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from types import CodeType
from typing import Any

from echelon.core.errors import InputError, described, warn
from echelon.orchestration.config.functions.definitions import NotStorable
from echelon.orchestration.config.functions.fingerprint import fingerprint
from echelon.orchestration.config.functions.references import is_installed, operands
from echelon.orchestration.config.functions.script import ENTRY, script_of
from echelon.orchestration.config.user_files import run_stored, run_text, sources_of

_SCRIPT = "__function__.py"
_FINGERPRINT = "fingerprint"


def record(function: Callable[..., Any], name: str) -> dict[str, str]:
    """Returns the `sources` of a function: a script that is known to rebuild it, or else only its fingerprint."""
    try:
        script = _checked_script(function)
    except NotStorable as reason:
        warn(f"The run cannot keep a copy of {name}, since {reason}. To use the run later, give `load` the function.")
        files = _files_imported_by(function.__code__) if inspect.isfunction(function) else {}
        return {**files, _FINGERPRINT: _fingerprint(function, name)}
    return {**_files_imported_by(compile(script, _SCRIPT, "exec")), _SCRIPT: script}


def has_script(sources: Mapping[str, str]) -> bool:
    return _SCRIPT in sources


def has_only_fingerprint(sources: Mapping[str, str]) -> bool:
    return _FINGERPRINT in sources


def rebuild(sources: Mapping[str, str]) -> Callable[..., Any]:
    """Runs a stored script, and returns its function."""
    module, _ = run_stored(_SCRIPT, sources)
    return getattr(module, ENTRY)


def _checked_script(function: Callable[..., Any]) -> str:
    try:
        script = script_of(function)
        rebuilt = getattr(run_text(_SCRIPT, script), ENTRY)
        is_same = fingerprint(_with_settings(rebuilt), exact=False) == fingerprint(
            _with_settings(function), exact=False
        )
    except NotStorable:
        raise
    except Exception as error:
        raise NotStorable(f"its source does not run by itself ({described(error)})") from error
    if not is_same:
        raise NotStorable("something that it uses has changed since it was defined")
    return script


def _fingerprint(function: Callable[..., Any], name: str) -> str:
    try:
        return fingerprint(_with_settings(function))
    except Exception as error:
        raise InputError(f"{name} uses an object that cannot be recorded: {described(error)}") from error


def _with_settings(function: Callable[..., Any]) -> tuple[Any, ...]:
    """A method's code does not name its settings class, but it depends on that too."""
    if not inspect.isfunction(function):
        return (function,)
    first = next(iter(get_annotations(function, format=Format.FORWARDREF).values()), None)
    if isinstance(first, str):
        first = function.__globals__.get(first)
    return function, first if isinstance(first, type) else None


def _files_imported_by(code: CodeType) -> dict[str, str]:
    """Returns the user's files that functions import only when they are called."""
    sources: dict[str, str] = {}
    for module in operands(code, "IMPORT_NAME"):
        if "." in module or module in sys.stdlib_module_names:
            continue
        with suppress(ValueError):  # a module without a file
            spec = find_spec(module)
            if spec and spec.origin and spec.origin.endswith(f"{module}.py") and not is_installed(spec.origin):
                sources |= sources_of(Path(spec.origin))
    return sources
