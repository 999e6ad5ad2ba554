"""Making an experiment, from what a user typed or from a stored run. Nothing is started or written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from echelon.core.errors import InputError, described, warn
from echelon.core.remote import overdue
from echelon.core.settings import Section
from echelon.core.signals import deadline
from echelon.envs.gym.functions import MakeEnv
from echelon.envs.gym.trial.horizon import DEFAULT_EPISODE_STEPS
from echelon.envs.registry import kind_of, task_name
from echelon.envs.task import Task
from echelon.methods.method import Method
from echelon.methods.settings import RunSettings
from echelon.orchestration.config.experiment import Experiment, layered_settings, task_as_stored
from echelon.orchestration.config.functions.recording import has_only_fingerprint
from echelon.orchestration.config.functions.tasks import register_stored_task, register_task
from echelon.orchestration.config.limits import MOST, check_limits
from echelon.orchestration.config.overrides import Override, blame_files, from_pairs, resolve
from echelon.orchestration.config.recipes import (
    MethodFunction,
    Recipe,
    built_in_recipe,
    find_recipe,
    function_recipe,
    stored_recipe,
)
from echelon.orchestration.config.rehearsal import rehearse
from echelon.orchestration.config.transfer.planning import Transfer
from echelon.runs.identity import code_digest

MakeTask = Callable[[str, Section], Task]


def plan(
    method: str | MethodFunction,
    task: str | MakeEnv,
    overrides: Sequence[Override] = (),
    check: Callable[[Experiment], None] = lambda _: None,
) -> Experiment:
    """Returns a new experiment. `check` may refuse it too. A refusal names the files that cause it."""
    planner = Planner()
    recipe = find_recipe(method) if isinstance(method, str) else function_recipe(method)
    name, task_sources = (task, None) if isinstance(task, str) else register_task(task)

    def checked(overrides: Sequence[Override]) -> Experiment:
        experiment = replace(planner.plan(recipe, name, overrides), task_sources=task_sources)
        check(experiment)
        return experiment

    return blame_files(checked, overrides)


class Planner:
    """Plans new experiments, and tries each environment only once for all of them."""

    def __init__(self) -> None:
        self._tasks: dict[tuple[str, str], Task] = {}
        self._transfer = Transfer()

    def plan(self, recipe: Recipe, task: str, overrides: Sequence[Override]) -> Experiment:
        """Returns a checked experiment, or raises `InputError`. A user's method is rehearsed too."""
        assemble = partial(_assemble, recipe, task, make_task=self.make_task)
        experiment = self._transfer.plan(assemble, recipe, task_name(task), overrides)
        check_limits(experiment)
        if recipe.sources:
            rehearse(experiment)
        return experiment

    def make_task(self, name: str, settings: Section) -> Task:
        """Returns a task, unless it is past a limit or its trial finds a fault."""
        key = name, settings.model_dump_json()
        if key not in self._tasks:
            kind_of(name).check_limits(name, settings)
            self._tasks[key] = kind_of(name).make(name, settings)
        task = self._tasks[key]
        if task.fault:
            raise InputError(f"{task.fault}. (To go on regardless, set task.accept_faults=true)")
        return task


def reopen(
    config: Mapping[str, Any],
    allow_import: bool,
    changes: Sequence[Override] = (),
    method: MethodFunction | None = None,
    task: MakeEnv | None = None,
) -> Experiment:
    """Returns the experiment that a run folder records, whatever today's defaults and limits are.

    The functions `method` and `task` stand in for the run's copies of its code.
    """
    _check_allowed(config, allow_import, has_method=method is not None)
    recipe = _given_recipe(config, method) if method else _stored_recipe(config)
    register_stored_task(config, allow_import, task)

    def make_task(name: str, settings: Section) -> Task:
        task = task_as_stored(kind_of(name).make(name, settings), config)
        if task.fault:
            warn(f"This run's results may be wrong: {task.fault}")
        return task

    try:
        stored = from_pairs(list(config["settings"].items()))
        experiment = _assemble(recipe, config["task"], [*stored, *changes], make_task)
    except InputError as error:
        raise InputError(f"run.json: {error}") from error
    return replace(experiment, task_sources=config["task_sources"])


def _check_allowed(config: Mapping[str, Any], allow_import: bool, has_method: bool) -> None:
    needs_method = config["sources"] is not None and not has_method
    if needs_method and has_only_fingerprint(config["sources"]):
        raise InputError(
            f"this run needs the code of {config['method']}. It has no copy of that function, so pass it in Python, "
            "as in echelon.load(run, method=function)"
        )
    users_code = [config["method"]] if needs_method else []
    if ":" in config["task"]:
        users_code.append(config["task"])
    if users_code and not allow_import:
        raise InputError(
            f"this run needs the code of {' and '.join(users_code)}. If you trust it, pass --import "
            "(in Python, allow_import=True)"
        )


def _stored_recipe(config: Mapping[str, Any]) -> Recipe:
    if config["sources"] is None:
        return built_in_recipe(config["method"])
    return stored_recipe(config["method"], config["sources"])


def _given_recipe(config: Mapping[str, Any], function: MethodFunction) -> Recipe:
    """A fingerprint also changes with Python's version, so a run can be read with a function that seems to differ."""
    recipe = function_recipe(function)
    if recipe.name != config["method"]:
        raise InputError(f"this run's method is {config['method']}, and not {recipe.name}")
    if code_digest(recipe.sources or {}) != code_digest(config["sources"] or {}):
        warn(f"{recipe.name} differs from the function that trained this run, so the run may not act as it did")
    return recipe


def _assemble(recipe: Recipe, typed_task: str, overrides: Sequence[Override], make_task: MakeTask) -> Experiment:
    name = task_name(typed_task)
    recipe = recipe.for_task(name)
    of_task = [override for override in overrides if override.of_task]
    of_method = [override for override in overrides if not override.of_task]
    task_settings = resolve(kind_of(name).settings, [], of_task, "task.")
    # This also finds a mistake in the method's settings before a user's environment is started.
    timeout = min(resolve(recipe.settings, [], of_method).timeout_seconds, MOST["timeout_seconds"])
    with deadline(timeout, overdue(name, timeout)):
        task = make_task(name, task_settings)
    recipe.settings.check_task(recipe.name, task)
    _warn_of_adaptations(task)
    settings = layered_settings(recipe, task, of_method)
    return Experiment(recipe, settings, task_settings, task, _build_method(recipe, settings, task), of_method)


def _warn_of_adaptations(task: Task) -> None:
    if task.goals and task.goals.doubt:
        warn(f"No goal of {task.name} is replaced, since {task.goals.doubt}")
    if task.own_limit == DEFAULT_EPISODE_STEPS:
        warn(f"{task.name} has no time limit, so episodes are cut at {task.own_limit:,} steps; see task.episode_steps")


def _build_method(recipe: Recipe, settings: RunSettings, task: Task) -> Method:
    try:
        method = recipe.build(settings, task)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"{recipe.name} failed: {described(error)}") from error
    if not isinstance(method, Method):
        raise InputError(f"{recipe.name} must return a Method, not {method!r}")
    method.check()
    return method
