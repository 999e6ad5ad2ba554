"""HIRO (Nachum et al., 2018): a high level sets subgoals, and a low level walks to them."""

from __future__ import annotations

from dataclasses import replace

from echelon.actors.flat import Flat
from echelon.actors.hierarchical import Hierarchical
from echelon.core.settings import Count, PositiveShare
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.learners.settings import HighSettings, LowSettings
from echelon.learners.views.choices import CorrectedSubgoal, StoredSubgoal
from echelon.learners.views.decisions import Decisions
from echelon.learners.views.subgoal_steps import SubgoalSteps
from echelon.methods.method import Agent, Method
from echelon.methods.settings import Settings
from echelon.policies.inputs import aligned, low_inputs, subgoals_of, task_inputs


class HiroSettings(Settings):
    """The settings of `hiro`. `low` and `high` are those of its two networks."""

    c_train: Count = 10
    """Steps in a window that the high level learns from."""
    c_expl: Count = 10
    """Steps between the high level's decisions."""
    shared_network: bool = False
    """One trunk with several heads, in place of separate networks."""
    low: LowSettings = LowSettings()
    high: HighSettings = HighSettings()


class HindsightSettings(HiroSettings):
    """The settings of `hiro-hindsight`."""

    hindsight: PositiveShare = 0.5
    """Share of the low level's rows whose subgoal becomes a position reached later in the episode."""


def hiro(settings: HiroSettings, task: Task, hindsight: float = 0) -> Method:
    """A high level sets subgoals, and a low level walks to them."""
    space = subgoals_of(task)
    low_in = low_inputs(task, settings.inputs)
    high_in = task_inputs(task, settings.inputs, motor=False)
    if settings.shared_network:
        low_in, high_in = aligned(low_in, high_in)

    corrected = CorrectedSubgoal(space, "low", low_in, settings.action_range)
    subgoal = corrected if settings.high.correction else StoredSubgoal(space)
    low_view = SubgoalSteps(task, low_in, settings.low.view, settings.action_range, hindsight)
    high_view = Decisions(task, high_in, settings.high.view, settings.c_train, subgoal)
    low = Network(settings.low, low_view, mix={"hrl": 1})
    high = Network(settings.high, high_view, mix={"hrl": 1})
    if settings.shared_network:
        # The shared critic takes an action and then a subgoal, so each level pads the other's place.
        low = replace(low, trunk="hiro", action_padding=(0, len(space.position)))
        high = replace(high, trunk="hiro", action_padding=(task.action_size, 0))

    high_policy = Flat("high", high_in, settings.high.noise)
    low_policy = Flat("low", low_in, settings.low.noise, settings.action_range)
    behaviour = Hierarchical(high_policy, low_policy, space, settings.c_expl)
    return Method(
        behaviours={"hrl": behaviour},
        learners={"hiro": {"low": low, "high": high}},
        agents={"hiro": Agent(behaviour, "hrl")},
    )


def hiro_hindsight(settings: HindsightSettings, task: Task) -> Method:
    """HIRO, whose low level also learns to reach the places that it happened to reach."""
    return hiro(settings, task, settings.hindsight)
