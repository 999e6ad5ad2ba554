"""Double DQN as a method, for tasks with discrete actions."""

from echelon.actors.discrete import EpsilonGreedy
from echelon.core.errors import InputError
from echelon.core.settings import Count
from echelon.envs.gym.kind import GymTasks
from echelon.envs.kind import Defaults
from echelon.envs.registry import kind_of
from echelon.envs.spaces import DiscreteActions
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.learners.settings import DiscreteSettings
from echelon.learners.views.task_steps import TaskSteps
from echelon.methods.method import Agent, Method
from echelon.methods.settings import DataSettings, ReplaySettings
from echelon.policies.inputs import task_inputs

_DEFAULTS: Defaults = {
    "warmup_steps": 2000,
    # Good actions' values lie close together, so at the full learning rate the greedy policy keeps changing.
    "flat": {"steps_per_update": 4, "tau": 0.02, "refine_after": 60_000},
}


class DqnSettings(DataSettings, ReplaySettings):
    """The settings of `dqn`. `flat` is for its Q-network."""

    c_rew: Count = 5
    """Steps of the task's reward in a flat agent's target."""
    flat: DiscreteSettings = DiscreteSettings()

    @classmethod
    def task_defaults(cls, task: Task) -> list[Defaults]:
        return [_DEFAULTS]

    @classmethod
    def check_task(cls, method: str, task: Task) -> None:
        if not isinstance(task.actions, DiscreteActions):
            raise InputError(f"{method} needs discrete actions, but {task.name} has continuous ones; use sac or td3")
        if not isinstance(kind_of(task.name), GymTasks):
            raise InputError(f"{method} is for Gymnasium tasks; {task.name} takes language or ppo")


def dqn(settings: DqnSettings, task: Task) -> Method:
    """A flat double DQN agent for discrete actions, with ε-greedy exploration."""
    inputs = task_inputs(task, settings.inputs, motor=True)
    behaviour = EpsilonGreedy("flat", inputs, settings.flat.epsilon)
    network = Network(settings.flat, TaskSteps(task, inputs, settings.flat.view, settings.c_rew), mix={"flat": 1})
    method = Method(
        behaviours={"flat": behaviour},
        learners={"flat": {"flat": network}},
        agents={"flat": Agent(behaviour, "flat")},
    )
    return method.with_data(settings.data, settings.data_share)
