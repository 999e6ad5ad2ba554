"""HIRO (Nachum et al., 2018): a high level sets subgoals, and a low level walks to them."""

from __future__ import annotations

from echelon.actors.behaviours import Flat, Hierarchical
from echelon.core.settings import Count, PositiveShare
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.learners.settings import HighSettings, LowSettings
from echelon.learners.views.choices import CorrectedSubgoal, StoredSubgoal
from echelon.learners.views.transitions import Decisions, SubgoalSteps
from echelon.methods.method import Agent, Method
from echelon.methods.settings import Settings
from echelon.policies.inputs import aligned, low_inputs, subgoals_of, task_inputs


class HiroSettings(Settings):
    c_train: Count = 10
    """Steps in a window that the high level learns from."""
    c_expl: Count = 10
    """Steps between the high level's decisions."""
    shared_network: bool = False
    """One trunk with several heads, in place of separate networks."""
    low: LowSettings = LowSettings()
    high: HighSettings = HighSettings()


class HindsightSettings(HiroSettings):
    hindsight: PositiveShare = 0.5
    """Share of the low level's rows whose subgoal becomes a position reached later in the episode."""


def hiro(s: HiroSettings, task: Task, hindsight: float = 0) -> Method:
    """A high level sets subgoals, and a low level walks to them."""
    space = subgoals_of(task)
    low, high = low_inputs(task, s.inputs), task_inputs(task, s.inputs, motor=False)
    trunk, low_padding, high_padding = None, (0, 0), (0, 0)
    if s.shared_network:
        low, high = aligned(low, high)
        trunk, low_padding, high_padding = "hiro", (0, len(space.position)), (task.action_size, 0)
    choice = CorrectedSubgoal(space, "low", low, s.action_range) if s.high.correction else StoredSubgoal(space)
    low_view = SubgoalSteps(task, low, s.low.view, s.action_range, hindsight)
    high_view = Decisions(task, high, s.high.view, s.c_train, choice)
    behaviour = Hierarchical(
        Flat("high", high, s.high.noise), Flat("low", low, s.low.noise, s.action_range), space, s.c_expl
    )
    return Method(
        behaviours={"hrl": behaviour},
        learners={
            "hiro": {
                "low": Network(s.low, low_view, {"hrl": 1}, trunk=trunk, action_padding=low_padding),
                "high": Network(s.high, high_view, {"hrl": 1}, trunk=trunk, action_padding=high_padding),
            }
        },
        agents={"hiro": Agent(behaviour, "hrl")},
    )


def hiro_hindsight(s: HindsightSettings, task: Task) -> Method:
    """HIRO, whose low level also learns to reach the places that it happened to reach."""
    return hiro(s, task, s.hindsight)
