"""An experiment: a method, a task and every setting, checked before anything is started or written."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

from pydantic_core import to_jsonable_python

from ..envs.catalogue import is_registered, make_task, task_maker, task_name, task_settings
from ..envs.rooms.floor import FLOORS
from ..envs.settings import TaskSettings
from ..envs.task import Task
from ..envs.trial_horizon import DEFAULT_EPISODE_STEPS
from ..runs.datafile import FILE_KEYS
from ..runs.errors import InputError, described, warn
from ..runs.schema import flatten
from .limits import MOST, check_limits
from .method import Method
from .overrides import Override, blaming, fields, from_pairs, resolve
from .placement import overdue
from .presets import FAMILIES, PRESETS, TASKS, WITH_GOALS
from .recipes import Recipe, built_in_recipe, find_recipe, stored_recipe
from .settings import ADJUSTABLE, Settings
from .signals import deadline

_UNNAMED = ("seed", "population_slot")
_ADJUSTABLE = (*ADJUSTABLE, "task.accept_faults")
_LABEL_LENGTH = 60


@dataclass(frozen=True)
class Experiment:
    recipe: Recipe
    settings: Settings
    task_settings: TaskSettings
    task: Task
    method: Method
    overrides: Sequence[Override] = ()  # the method's settings that were given

    def task_of(self, name: str) -> Task:
        """The task that fills a table, or in which an agent is evaluated."""
        return self.method.tasks.get(name, self.task)

    def config(self) -> dict[str, Any]:
        """What the run folder records."""
        return {
            "method": self.recipe.name,
            "task": self.task.name,
            "settings": self.settings.model_dump(mode="json") | {"task": self.task_settings.model_dump(mode="json")},
            "sources": self.recipe.sources,
            "agents": {name: agent.table for name, agent in self.method.agents.items()},
            "repeatable": self.task.repeatable,
            "reach": self.task.subgoals.reach if self.task.subgoals else None,
            "own_limit": self.task.own_limit,
            "goal_doubt": self.task.goals.doubt if self.task.goals else None,
        }

    def as_stored(self, stored: Mapping[str, Any]) -> Experiment:
        """With what the task's trial found when the run began, and the defaults that follow from that."""
        task = _task_as_stored(self.task, stored)
        if task is self.task:
            return self
        own = {key: getattr(self.settings, key) for key in _UNNAMED}
        settings = _layered(self.recipe, task, self.overrides).model_copy(update=own)
        return replace(self, settings=settings, task=task, method=self.recipe.build(settings, task))

    def differences(self, stored: Mapping[str, Any], **own: Any) -> list[str]:
        """What makes a stored config another experiment than this one with the settings `own`.

        A setting that is newer than the stored run counts as its class's default, so a new setting's default
        must be the behaviour from before it existed.
        """
        defaults = {
            key: to_jsonable_python(info.default)
            for key, info in fields(self.recipe.settings).items()
            if not info.is_required()
        }
        same_task = stored["task"] == self.task.name
        config = (self.as_stored(stored) if same_task else self).config()
        old, new = defaults | _identity(stored), defaults | _identity(config) | own
        # Another method, task or preset explains all the other differences.
        for keys in (("method", "task"), ("preset",), sorted({*old, *new})):
            if differing := [key for key in keys if old.get(key) != new.get(key)]:
                told = {key: f"{key} is {old.get(key)!r} there and {new.get(key)!r} here" for key in differing}
                told["sources"] = "the method's source has changed"
                told |= {
                    key: f"{key} has changed, and the run has its own in {key}/" for key in FILE_KEYS if old.get(key)
                }
                return [told[key] for key in differing]
        return []

    def name(self) -> str:
        """The same for the same experiment, so that repeating a command resumes its run, and suites share it."""
        return run_name(self.recipe.name, self.task.name, self.settings.seed, self.label())

    def label(self) -> str:
        """The settings that differ from the preset's, with a hash of whatever a folder's name cannot show."""
        preset = self.settings.preset
        plain = _layered(self.recipe, self.task, [Override("preset", preset, "")])
        default = _identity(replace(self, settings=plain, task_settings=type(self.task_settings)()).config())
        changed = {k: v for k, v in _identity(self.config()).items() if default.get(k, ...) != v and k not in _UNNAMED}
        words = [preset] * (preset != "fast") + [f"{key}={_word(value)}" for key, value in changed.items()]
        shown = [word for word in words if re.fullmatch(r"[\w.=,-]+", word, re.ASCII)]
        shown = shown[: sum(length <= _LABEL_LENGTH for length in accumulate(map(len, shown)))]
        if shown != words or self.recipe.sources:
            shown.append(hashlib.sha256(json.dumps([changed, self.recipe.sources]).encode()).hexdigest()[:8])
        return "-".join(shown)

    def with_settings(self, **changes: Any) -> Experiment:
        settings = self.settings.model_copy(update=changes)
        return replace(self, settings=settings, method=self.recipe.build(settings, self.task))


def _task_as_stored(task: Task, stored: Mapping[str, Any]) -> Task:
    """Another trial may find otherwise, if the task ignores its seed or the run is older than a check."""
    if task.subgoals and stored["reach"] not in (None, task.subgoals.reach):
        task = replace(task, subgoals=replace(task.subgoals, reach=stored["reach"]))
    limit = stored.get("own_limit", DEFAULT_EPISODE_STEPS)
    if task.own_limit and limit not in (None, task.own_limit):
        task = replace(task, own_limit=limit)
    doubt = stored.get("goal_doubt")
    if task.goals and task.goals.reward and bool(doubt) != bool(task.goals.doubt):
        task = replace(task, goals=replace(task.goals, doubt=doubt))
    return task


def run_name(method: str, task: str, seed: int, label: str) -> str:
    return re.sub(r"[^\w-]+", "-", f"{method}-{task}-seed{seed}") + f"-{label}" * bool(label)


def _word(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, int | float) for each in value):
        return ",".join(map(str, value))
    return value if isinstance(value, str) else json.dumps(value)


def plan(
    method: str, task: str, overrides: Sequence[Override] = (), check: Callable[[Experiment], None] = lambda _: None
) -> Experiment:
    """A new experiment, within the limits. `check` may refuse it too."""
    recipe, make = find_recipe(method), task_maker()

    def checked(overrides: Sequence[Override]) -> Experiment:
        check_limits(experiment := assemble(recipe, task, overrides, make))
        check(experiment)
        return experiment

    return blaming(checked, overrides)


def reopen(config: Mapping[str, Any], allow_import: bool) -> Experiment:
    """The experiment that a run folder records."""
    foreign = [config["method"]] * (config["sources"] is not None) + [config["task"]] * (":" in config["task"])
    if foreign and not allow_import:
        raise InputError(
            f"this run needs the code of {' and '.join(foreign)}. If you trust it, pass --import "
            "(in Python, allow_import=True)"
        )
    if config["sources"] is not None:
        recipe = stored_recipe(config["method"], config["sources"])
    else:
        recipe = built_in_recipe(config["method"])
    if not is_registered(config["task"]):
        raise InputError(
            f"the task {config['task']} is not registered here; it was registered by the script that trained this run. "
            "Register it in the same way, and then call echelon.orchestration.load"
        )

    def make(name: str, settings: TaskSettings) -> Task:
        task = _task_as_stored(make_task(name, settings), config)
        if task.fault:
            warn(f"This run's results may be wrong: {task.fault}")
        return replace(task, fault=None)  # a stored run always opens

    try:
        return assemble(recipe, config["task"], from_pairs(list(config["settings"].items())), make)
    except InputError as error:
        raise InputError(f"run.json: {error}") from error


def _identity(config: Mapping[str, Any]) -> dict[str, Any]:
    settings = {key: value for key, value in flatten(config["settings"]) if key not in _ADJUSTABLE}
    return {key: config[key] for key in ("method", "task", "sources")} | dict(sorted(settings.items()))


def assemble(
    recipe: Recipe, typed_task: str, overrides: Sequence[Override], make_task: Callable[..., Task] = make_task
) -> Experiment:
    name = task_name(typed_task)
    of_task = [override for override in overrides if override.of_task]
    of_method = [override for override in overrides if not override.of_task]
    chosen = resolve(task_settings(name), [], of_task, "task.")
    # This also finds a mistake before an outside environment is started.
    timeout = min(resolve(recipe.settings, [], of_method).timeout_seconds, MOST["timeout_seconds"])
    if (name in FLOORS) != recipe.settings.discrete:
        raise InputError(
            f"{recipe.name} needs continuous actions; {name} takes language, ppo, or a method with RoomsSettings"
            if name in FLOORS
            else f"{recipe.name} is for the tasks Rooms4 and Rooms6, and not for {name}"
        )
    with deadline(timeout, overdue(name, timeout)):
        task = make_task(name, chosen)
    _check_task(task)
    settings = _layered(recipe, task, of_method)
    try:
        method = recipe.build(settings, task)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{recipe.name} failed: {described(error)}") from error
    if not isinstance(method, Method):
        raise InputError(f"{recipe.name} must return a Method, not {method!r}")
    method.check()
    return Experiment(recipe, settings, chosen, task, method, of_method)


def _check_task(task: Task) -> None:
    if task.fault:
        raise InputError(f"{task.fault}. (To go on regardless, as for a stored run, set task.accept_faults=true)")
    if task.goals and task.goals.doubt:
        warn(f"No goal of {task.name} is replaced, since {task.goals.doubt}")
    if task.own_limit == DEFAULT_EPISODE_STEPS:
        warn(f"{task.name} has no time limit, so episodes are cut at {task.own_limit:,} steps; see task.episode_steps")


def _layered(recipe: Recipe, task: Task, overrides: Sequence[Override]) -> Settings:
    section = recipe.settings
    preset = resolve(Settings, [], [override for override in overrides if override.key.lower() == "preset"]).preset
    with_goals = WITH_GOALS if task.family == "outside" and task.goals and not task.goals.doubt else {}
    defaults = [
        FAMILIES[task.family],
        with_goals,
        {} if task.discrete else PRESETS[preset],  # the presets of the ant study
        TASKS.get((preset, task.name), {}),
        section.presets.get(preset, {}),
    ]
    settings = resolve(section, defaults, overrides)
    return settings.model_copy(update={"device": "cpu"}) if settings.device == "auto" else settings
