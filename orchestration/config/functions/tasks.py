"""Tasks that are given as a function which makes an environment."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import gymnasium

from echelon.core.errors import InputError
from echelon.envs.gym.functions import PREFIX, MakeEnv, register_function
from echelon.envs.registry import check_registered
from echelon.orchestration.config.functions.recording import has_script, rebuild, record
from echelon.runs.identity import code_digest


def register_task(function: MakeEnv) -> tuple[str, dict[str, str]]:
    """Makes a function a task in this process. Returns its name, which has a hash of its code, and its `sources`."""
    if isinstance(function, gymnasium.Env) or not callable(function):
        raise InputError(f"a task is a name, or a function that makes an environment, and not {function!r}")
    inner = function.func if isinstance(function, partial) else function
    plain_name = re.sub(r"\W", "", getattr(inner, "__name__", ""), flags=re.ASCII) or "env"
    sources = record(function, "its environment's function")
    return register_function(function, f"{PREFIX}{plain_name}-{code_digest(sources)[:8]}"), sources


def register_stored_task(config: Mapping[str, Any], allow_import: bool, given: MakeEnv | None) -> None:
    """Makes sure that a stored run's task can be found by its name, from the `given` function or the run's copy."""
    name = config["task"]
    sources = config["task_sources"]
    if given:
        if register_task(given)[0] != name:
            raise InputError(
                f"this run's task is {name}, and the function that is given differs from it. To play the run in "
                "another environment, give that to `evaluate`"
            )
    elif sources and has_script(sources) and allow_import:
        register_function(rebuild(sources), name)
    try:
        check_registered(name)
    except InputError:
        if not sources:
            raise
        cure = "If you trust it, pass --import (in Python, allow_import=True)"
        if not has_script(sources):
            cure = "It has no copy of that function, so pass it in Python, as in echelon.load(run, task=function)"
        raise InputError(f"this run needs the code of {name}. {cure}") from None
