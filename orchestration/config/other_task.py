"""Playing a trained run on another task than its own."""

from collections.abc import Sequence
from dataclasses import replace

from echelon.core.errors import InputError, warn
from echelon.core.remote import overdue
from echelon.core.signals import deadline
from echelon.envs.gym.functions import MakeEnv
from echelon.envs.registry import kind_of, task_name
from echelon.envs.rooms.floor import FLOORS
from echelon.envs.spaces import ContinuousActions
from echelon.envs.task import Task
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.functions.tasks import register_task
from echelon.orchestration.config.overrides import Override, from_pairs, resolve
from echelon.orchestration.config.planning import Planner


def on_other_task(experiment: Experiment, typed: str | MakeEnv | None, overrides: Sequence[Override]) -> Experiment:
    """Returns the experiment with its agents in another task, or in its own with other `task.*` settings.

    The behaviours stay those of training, so networks get their inputs centred and scaled as they learned them.
    """
    trained = experiment.task
    if typed is not None and not isinstance(typed, str):
        typed, _ = register_task(typed)
    name = task_name(typed) if typed else trained.name
    own = _kept_settings(experiment, overrides) if name == trained.name else []
    task_settings = resolve(kind_of(name).settings, [], [*own, *_of_task(overrides)], "task.")
    timeout = experiment.settings.timeout_seconds
    with deadline(timeout, overdue(name, timeout)):
        task = Planner().make_task(name, task_settings)
    _check_fits(trained, task)

    task = replace(task, subgoals=trained.subgoals)
    method = experiment.method
    if method.tasks:  # which the method derives from the run's task
        method = replace(method, tasks=experiment.recipe.build(experiment.settings, task).tasks)
    return replace(experiment, task_settings=task_settings, task=task, method=method)


def _kept_settings(experiment: Experiment, overrides: Sequence[Override]) -> list[Override]:
    """Returns the run's `task.*` settings, without an evaluation argument that would hide an argument given now."""
    hiding = {override.key.replace("task.args.", "task.eval_args.", 1) for override in overrides}
    own = from_pairs([("task", experiment.task_settings.model_dump(mode="json"))])
    return [each for each in own if not (each.key.startswith("task.eval_args.") and each.key in hiding)]


def _of_task(overrides: Sequence[Override]) -> list[Override]:
    """A config file may be one that was written for training, so its other keys are only noted."""
    for override in overrides:
        if override.of_task:
            continue
        if not override.source:
            raise InputError(f'an evaluation can change only task.* settings, and not "{override.key}"')
        warn(f"{override.source}only its task.* settings apply to an evaluation")
    return [override for override in overrides if override.of_task]


def _check_fits(trained: Task, other: Task) -> None:
    needed = _interface(trained)
    found = _interface(other)
    mismatches = [f"{key} {found[key]}, not {needed[key]}" for key in needed if found[key] != needed[key]]
    if mismatches:
        raise InputError(
            f"the weights were trained on {trained.name}, and do not fit this {other.name}: it has "
            + "; ".join(mismatches)
        )


def _interface(task: Task) -> dict[str, object]:
    """Returns what trained weights rely on, each under the words that lead up to it in a message."""
    return {
        "observations of size": task.observation_size,
        "goals of size": task.goal_size,
        "its achieved goal in the entries": list(task.goals.achieved) if task.goals else [],
        "actions": _actions(task),
        "the floor plan": task.name if task.name in FLOORS else None,  # without which a room's state means nothing
    }


def _actions(task: Task) -> str:
    actions = task.actions
    if isinstance(actions, ContinuousActions):
        return f"from {actions.low.tolist()} to {actions.high.tolist()}"
    return f"from {actions.start} to {actions.start + actions.count - 1}"
