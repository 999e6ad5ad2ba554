"""Finding a task by its name."""

from __future__ import annotations

import importlib
from collections.abc import Callable

import gymnasium
from gymnasium.envs.registration import get_env_id

from ..runs.errors import InputError, described, match, unknown
from .drawn import customised
from .mazes import MAZES
from .outside import outside_task
from .rooms.floor import FLOORS
from .rooms.tasks import rooms_task
from .settings import MazeSettings, NoSettings, OutsideSettings, TaskSettings
from .task import Task

SUMMARIES = {
    "AntMaze": "An ant walks round a U-shaped corridor.",
    "AntPush": "An ant pushes a large block aside to reach its goal.",
    "AntBlock": "An ant pushes a small block across a room.",
    "AntBlockMaze": "An ant pushes a small block round a U-shaped corridor.",
    "PointMaze": "AntMaze at half size with a point robot, for quick trials.",
    "Rooms4": "Rooms6 with four rooms.",
    "Rooms6": "MiniGrid's LockedRoom: find the key, unlock the door and reach the exit.",
}


def task_name(typed: str) -> str:
    """A task's name as it is written in a run. `module:Id-v0` imports the module, which registers the id."""
    for own in SUMMARIES:
        if match(typed, [own, f"echelon/{own}-v0"]):
            return own
    module, colon, env_id = typed.strip().rpartition(":")
    if module:
        try:
            importlib.import_module(module)
        except (Exception, SystemExit) as error:
            raise InputError(f'cannot import "{module}" for the task {typed}: {described(error)}') from error
    if "lockedroom" in env_id.lower():
        raise InputError(f'{env_id} is called "Rooms6" here')
    if found := match(env_id, _outside_ids()):
        return module + colon + found
    specs = [gymnasium.registry[each] for each in _outside_ids()]
    versions = [spec for spec in specs if match(env_id, [get_env_id(spec.namespace, spec.name, None)])]
    if versions:  # as in gymnasium.make, an id without a version is the newest
        return task_name(module + colon + max(versions, key=lambda spec: spec.version or 0).id)
    raise InputError(unknown("task", env_id, [*SUMMARIES, *_outside_ids()]))


def is_registered(name: str) -> bool:
    """Whether a task's name, as it is written in a run, is enough to find the task in this process."""
    return name in SUMMARIES or ":" in name or name in gymnasium.registry


def task_settings(name: str) -> type[TaskSettings]:
    return MazeSettings if name in MAZES else NoSettings if name in FLOORS else OutsideSettings


def make_task(name: str, settings: TaskSettings) -> Task:
    if isinstance(settings, MazeSettings):
        return customised(MAZES[name], settings).task(name)
    if isinstance(settings, NoSettings):
        return rooms_task(name)
    try:
        return outside_task(name, settings)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed when it was tried: {described(error)}") from error


def task_maker() -> Callable[[str, TaskSettings], Task]:
    """A `make_task` that tries each environment once."""
    tasks: dict[tuple[str, str], Task] = {}

    def make(name: str, settings: TaskSettings) -> Task:
        if (key := (name, settings.model_dump_json())) not in tasks:
            tasks[key] = make_task(name, settings)
        return tasks[key]

    return make


def _outside_ids() -> list[str]:
    return [env_id for env_id in gymnasium.registry if not env_id.startswith("echelon/")]
