"""Flat agents: TD3 by itself, and TD3 that also learns from a hierarchy's experience."""

from __future__ import annotations

from collections.abc import Mapping

from echelon.actors.behaviours import Flat
from echelon.core.settings import Count, Section, Share
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.learners.settings import FlatSettings
from echelon.learners.views.transitions import TaskSteps
from echelon.methods.hiro import HiroSettings, hiro
from echelon.methods.method import Agent, Method
from echelon.methods.settings import Settings
from echelon.policies.inputs import Inputs, task_inputs


class FlatAgentSettings(Settings):
    c_rew: Count = 3
    """Steps of the task's reward in a flat agent's target."""
    flat: FlatSettings = FlatSettings()


class Td3Settings(FlatAgentSettings):
    c_rew: Count = 1


class Mix(Section):
    shadow: Share = 0.7
    """The share of the flat agent's rows that is its own experience."""
    hrl: Share = 0.3
    """The share that is the hierarchy's."""


class ShadowSettings(FlatAgentSettings, HiroSettings):
    mix: Mix = Mix()


def flat_agent(
    s: FlatAgentSettings, task: Task, name: str, mix: Mapping[str, float], inputs: Inputs | None = None
) -> tuple[Flat, Network]:
    """How a TD3 agent on the task's reward acts, and how it learns."""
    inputs = inputs or task_inputs(task, s.inputs, motor=True)
    view = TaskSteps(task, inputs, s.flat.view, s.c_rew, s.action_range)
    return Flat(name, inputs, s.flat.noise, s.action_range), Network(s.flat, view, mix)


def _flat_method(s: FlatAgentSettings, task: Task, name: str, mix: Mapping[str, float]) -> Method:
    behaviour, network = flat_agent(s, task, name, mix)
    return Method({name: behaviour}, {name: {name: network}}, {name: Agent(behaviour, name)})


def td3(s: Td3Settings, task: Task) -> Method:
    """A flat agent with Gaussian exploration noise."""
    return _flat_method(s, task, "flat", {"flat": 1})


def shadow(s: ShadowSettings, task: Task) -> Method:
    """A flat agent that learns partly from a HIRO agent's experience."""
    return _flat_method(s, task, "shadow", s.mix.model_dump()) + hiro(s, task)
