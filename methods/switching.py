"""Methods in which several agents take turns: options, the Switching Ensemble, and Explore & Exploit."""

from __future__ import annotations

from dataclasses import replace

from echelon.actors.behaviours import Flat
from echelon.actors.switching import ExploreExploit, Greedy, Switching, Uniform
from echelon.core.settings import Count, Share
from echelon.envs.kind import Defaults
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.learners.settings import ChooserSettings, LowSettings
from echelon.learners.views.choices import StoredOption
from echelon.learners.views.transitions import Decisions, SubgoalSteps
from echelon.methods.flat import FlatAgentSettings, flat_agent
from echelon.methods.method import Agent, Method
from echelon.policies.inputs import aligned, low_inputs, subgoals_of, task_inputs


class OptionsSettings(FlatAgentSettings):
    members: Count = 5
    """The number of options, or of agents in the ensemble."""
    c_train: Count = 10
    """Steps in a window that the high level learns from."""
    c_expl: Count = 10
    """Steps between the high level's decisions."""
    high: ChooserSettings = ChooserSettings()


class SwitchSettings(FlatAgentSettings):
    c_switch: Count = 10
    """Steps between switches."""
    shared_network: bool = False
    """One trunk with several heads, in place of separate networks."""

    @classmethod
    def preset_defaults(cls, preset: str) -> list[Defaults]:
        """The paper gives its switching methods half as many updates."""
        halved = {"flat": {"steps_per_update": 2}, "low": {"steps_per_update": 2}}
        return [*super().preset_defaults(preset), halved if preset == "paper" else {}]


class EnsembleSettings(SwitchSettings):
    members: Count = 5
    """The number of options, or of agents in the ensemble."""


class ExploreExploitSettings(SwitchSettings):
    explore: Share = 0.2
    """The chance that the goal-reaching agent gets control at a switch."""
    low: LowSettings = LowSettings()


def options(s: OptionsSettings, task: Task) -> Method:
    """A double DQN picks which of several flat agents acts."""
    population, network = flat_agent(s, task, "options", {"hrl": 1})
    inputs = task_inputs(task, s.inputs, motor=False)
    view = Decisions(task, inputs, s.high.view, s.c_train, StoredOption(s.members))
    behaviour = Switching(population, Greedy("high", inputs, s.high.epsilon), s.c_expl)
    return Method(
        behaviours={"hrl": behaviour},
        learners={
            "options": {"options": replace(network, members=s.members)},
            "high": {"high": Network(s.high, view, {"hrl": 1})},
        },
        agents={"options": Agent(behaviour, "hrl")},
    )


def switching_ensemble(s: EnsembleSettings, task: Task) -> Method:
    """Several flat agents share their experience, and take turns at random."""
    population, network = flat_agent(s, task, "ensemble", {"ensemble": 1})
    network = replace(network, members=s.members, trunk="ensemble" if s.shared_network else None)
    behaviour = Switching(population, Uniform(s.members), s.c_switch)
    return Method(
        {"ensemble": behaviour}, {"ensemble": {"ensemble": network}}, {"ensemble": Agent(behaviour, "ensemble")}
    )


def explore_exploit(s: ExploreExploitSettings, task: Task) -> Method:
    """A flat agent takes turns with one that walks to random subgoals."""
    low, flat = low_inputs(task, s.inputs), task_inputs(task, s.inputs, motor=True)
    trunk = "both" if s.shared_network else None
    if trunk:
        low, flat = aligned(low, flat)
    exploiter, network = flat_agent(s, task, "exploit", {"both": 1}, flat)
    explorer = Flat("explore", low, s.low.noise, s.action_range)
    networks = {
        "exploit": replace(network, trunk=trunk),
        "explore": Network(s.low, SubgoalSteps(task, low, s.low.view, s.action_range), {"both": 1}, trunk=trunk),
    }
    return Method(
        behaviours={"both": ExploreExploit(explorer, exploiter, subgoals_of(task), s.c_switch, s.explore)},
        learners={"both": networks} if trunk else {name: {name: each} for name, each in networks.items()},
        agents={"exploit": Agent(exploiter, "both")},
    )
