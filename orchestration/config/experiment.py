"""An experiment: a method, a task and every setting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from echelon.core.settings import Section
from echelon.envs.registry import kind_of
from echelon.envs.task import Task
from echelon.learners.traits import network_traits
from echelon.methods.method import Method
from echelon.methods.settings import RunSettings
from echelon.orchestration.config.overrides import Override, resolve
from echelon.orchestration.config.recipes import Recipe


@dataclass(frozen=True)
class Experiment:
    """All that decides a run's results. `planning.py` makes one from what a user typed, or from a stored run."""

    recipe: Recipe
    settings: RunSettings
    task_settings: Section
    task: Task
    method: Method
    overrides: Sequence[Override] = ()  # the method's settings that were given
    task_sources: Mapping[str, str] | None = None  # of a task that was given as a function

    def task_of(self, name: str) -> Task:
        """Returns the task that fills a table, or in which an agent is evaluated."""
        return self.method.tasks.get(name, self.task)

    def config(self) -> dict[str, Any]:
        """Returns what run.json records."""
        return {
            "method": self.recipe.name,
            "task": self.task.name,
            "settings": self.settings.model_dump(mode="json") | {"task": self.task_settings.model_dump(mode="json")},
            "sources": self.recipe.sources,
            "task_sources": self.task_sources,
            "agents": {name: agent.table for name, agent in self.method.agents.items()},
            "networks": {name: network_traits(network) for name, network in self.method.networks.items()},
            "repeatable": self.task.repeatable,
            "reach": self.task.subgoals.reach if self.task.subgoals else None,
            "action_bounds": self.task.actions.bounds,
            "own_limit": self.task.own_limit,
            "goal_doubt": self.task.goals.doubt if self.task.goals else None,
        }

    def as_stored(self, stored: Mapping[str, Any]) -> Experiment:
        """Returns the experiment with what the task's trial found when the run began, and the defaults for that."""
        task = task_as_stored(self.task, stored)
        if task is self.task:
            return self
        per_seed = {"seed": self.settings.seed, "population_slot": self.settings.population_slot}
        settings = layered_settings(self.recipe, task, self.overrides).model_copy(update=per_seed)
        return replace(self, settings=settings, task=task, method=self.recipe.build(settings, task))

    def with_settings(self, **changes: Any) -> Experiment:
        """Returns the experiment with other values of some top-level settings, which are not checked."""
        settings = self.settings.model_copy(update=changes)
        return replace(self, settings=settings, method=self.recipe.build(settings, self.task))

    def round_steps(self) -> int:
        """Returns about how many steps each behaviour plays in a round."""
        if not self.method.behaviours:
            return self.settings.offline_round_steps
        tasks = map(self.task_of, self.method.behaviours)
        longest_episode = max(task.random_steps or task.episode_steps for task in tasks)
        return self.settings.lanes * max(self.settings.lane_steps, self.settings.lane_envs * longest_episode)


def layered_settings(recipe: Recipe, task: Task, overrides: Sequence[Override]) -> RunSettings:
    """Lays the task's defaults over the class's, the preset over those, and what the user gave over all."""
    preset_overrides = [override for override in overrides if override.identity == "preset"]
    preset = resolve(RunSettings, [], preset_overrides).preset
    kind = kind_of(task.name)
    for_task = [*kind.defaults(task), *recipe.settings.task_defaults(task)]
    for_preset = [*recipe.settings.preset_defaults(preset), kind.preset_changes(task, preset)]
    settings = resolve(recipe.settings, [*for_task, *for_preset], overrides)
    if implied := settings.implied_defaults():
        settings = resolve(recipe.settings, [*for_task, *for_preset, implied], overrides)
    return settings.model_copy(update={"device": "cpu"}) if settings.device == "auto" else settings


def task_as_stored(task: Task, stored: Mapping[str, Any]) -> Task:
    """Returns the task with what its trial found when the run began, or the same object if that still holds.

    Today's trial may find otherwise, if the task ignores its seed or a check is newer.
    """
    if task.subgoals and stored["reach"] not in (None, task.subgoals.reach):
        task = replace(task, subgoals=replace(task.subgoals, reach=stored["reach"]))
    if task.own_limit and stored["own_limit"] not in (None, task.own_limit):
        task = replace(task, own_limit=stored["own_limit"])
    if task.goals and task.goals.reward and bool(stored["goal_doubt"]) != bool(task.goals.doubt):
        task = replace(task, goals=replace(task.goals, doubt=stored["goal_doubt"]))
    return task
