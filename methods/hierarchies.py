"""Hierarchies of any depth, in which each level sets the subgoals of the level below."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from echelon.actors.behaviours import Behaviour
from echelon.actors.flat import Flat
from echelon.actors.hierarchical import Hierarchical
from echelon.core.arrays import Array
from echelon.envs.task import Task
from echelon.learners.interfaces import View
from echelon.learners.network import Network
from echelon.learners.settings import DecisionsSettings, HighSettings, LowSettings
from echelon.learners.views.choices import Choice, CorrectedSubgoal, LevelBelow, StoredSubgoal
from echelon.learners.views.decisions import Decisions
from echelon.learners.views.subgoal_steps import SubgoalSteps
from echelon.methods.levels import Level, check_levels, output_size, subgoal_space
from echelon.methods.method import Agent, Method
from echelon.methods.settings import Settings
from echelon.policies.inputs import Inputs, Parts, Style, low_inputs, middle_inputs, observed_inputs, task_inputs
from echelon.policies.subgoals import EntrySpace, LevelColumns, SubgoalSpace
from echelon.policies.symmetric import symmetric


@dataclass(frozen=True)
class _Placed:
    """A level in its place between two others."""

    level: Level
    inputs: Inputs
    given: StoredSubgoal | None  # the subgoals that it pursues. The top level has none
    sets: StoredSubgoal | None  # the subgoals that it sets. The lowest level has none


def hierarchy(
    settings: Settings,
    task: Task,
    levels: Sequence[Level],
    networks: Mapping[str, Network] | None = None,
    name: str = "hierarchy",
    table: str = "hrl",
) -> Method:
    """Returns a method in which each level sets subgoals for the next, and the last one drives the motors.

    Each level learns from windows that start at its own decisions. The top level is paid the task's reward, and every
    other level for getting nearer to its own subgoal.

    Args:
        settings: The method's settings.
        task: The task to solve.
        levels: At least two, from the top down.
        networks: Further networks to train in the same learner, by name, such as a learned subgoal space.
        name: The name of the agent and of the learner.
        table: The name of the replay buffer.
    """
    networks = dict(networks or {})
    check_levels(levels, networks)
    placed = _place(levels, task, networks, settings.inputs)

    below = placed[-1]
    networks[below.level.name] = Network(below.level.settings, _view(below, None, settings, task), {table: 1})
    behaviour: Behaviour = Flat(below.level.name, below.inputs, below.level.settings.noise, settings.action_range)
    for each in reversed(placed[:-1]):
        choice = _choice(each, below, settings)
        networks[each.level.name] = Network(each.level.settings, _view(each, choice, settings, task), {table: 1})
        behaviour = _on_top_of(behaviour, each)
        below = each
    return Method(behaviours={table: behaviour}, learners={name: networks}, agents={name: Agent(behaviour, table)})


def _place(levels: Sequence[Level], task: Task, networks: Mapping[str, Network], style: Style) -> list[_Placed]:
    subgoals: list[StoredSubgoal | None] = []
    for level in levels[:-1]:
        space = subgoal_space(level, task, networks)
        # Videos and other methods take the plain columns to be the motors' subgoal on the task's position.
        plain = level is levels[-2] and isinstance(space, EntrySpace)
        columns = LevelColumns() if plain else LevelColumns.of(level.name)
        subgoals.append(StoredSubgoal(space, level.period, columns))

    placed = []
    for level, given, sets in zip(levels, [None, *subgoals], [*subgoals, None], strict=True):
        inputs = _inputs(level, given.space if given else None, task, style, lowest=sets is None)
        placed.append(_Placed(level, inputs, given, sets))
    return placed


def _inputs(level: Level, space: SubgoalSpace | None, task: Task, style: Style, lowest: bool) -> Inputs:
    """Returns what a level sees, given the space of the subgoals that it pursues."""
    if isinstance(level.inputs, Inputs):
        return level.inputs
    if level.inputs is not None:
        goal_size = space.size if space else task.goal_size
        size = output_size(f"the inputs of level {level.name}", level.inputs, task.observation_size, goal_size)
        return Inputs(partial(_one_part, level.inputs), {"inputs": size})
    if space is None:
        return task_inputs(task, style, motor=False)
    if not isinstance(space, EntrySpace):
        return observed_inputs(task, style, space)
    return lowest_inputs(task, style, level.settings, space.reach) if lowest else middle_inputs(task, style, space)


def lowest_inputs(task: Task, style: Style, settings: HighSettings | LowSettings, reach: float) -> Inputs:
    """Returns what an agent sees that drives the motors to a subgoal on the task's position, within ±reach."""
    inputs = low_inputs(task, style, reach)
    return symmetric(inputs, task) if getattr(settings.view, "symmetry", False) else inputs


def _one_part(function: Callable[[Array, Array], Array], observation: Array, goal: Array) -> Parts:
    return {"inputs": function(observation.copy(), goal.copy())}  # the function may change what it is given


def _choice(placed: _Placed, below: _Placed, settings: Settings) -> Choice:
    """Returns how the view of a level that sets subgoals finds its actions."""
    assert placed.sets
    if not getattr(placed.level.settings, "correction", False):  # a middle level may have LowSettings
        return placed.sets
    column = below.sets.columns.subgoal if below.sets else "action"
    action_range = below.sets.space.reach if below.sets else settings.action_range
    level_below = LevelBelow(below.level.name, below.inputs, column, action_range, below.level.period)
    return CorrectedSubgoal(placed.sets, level_below)


def _view(placed: _Placed, choice: Choice | None, settings: Settings, task: Task) -> View:
    level = placed.level
    view_settings = level.settings.view
    if isinstance(view_settings, DecisionsSettings):
        assert choice
        return Decisions(task, placed.inputs, view_settings, level.window or level.period, choice)
    assert placed.given
    return SubgoalSteps(
        task,
        placed.inputs,
        view_settings,
        settings.action_range,
        level.hindsight,
        space=placed.given.space,
        column=placed.given.columns.subgoal,
        choice=choice,
        period=level.period,
    )


def _on_top_of(below: Behaviour, placed: _Placed) -> Hierarchical:
    assert placed.sets
    level = placed.level
    policy = Flat(level.name, placed.inputs, level.settings.noise)
    own_columns = placed.sets.columns != LevelColumns()
    return Hierarchical(policy, below, placed.sets.space, level.period, level.name, own_columns, level.eval_period)
