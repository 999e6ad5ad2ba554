"""Methods as users write them: with torch's modules, and with random numbers from wherever is nearest."""

import random
from dataclasses import replace

import numpy as np
import torch

from echelon.actors.stages import Playing, Stage
from echelon.learners import Network, NetworkSettings
from echelon.orchestration import Agent, FlatAgentSettings, Method, flat_agent
from echelon.replay.windows import WindowSpec

AT_LOAD = np.random.normal() + random.random() + torch.rand(()).item()


class OwnSettings(FlatAgentSettings):
    mistake: str = ""


class OnPolicy(NetworkSettings):
    on_policy = True


def chance(shape):
    return np.random.normal(size=shape) + random.gauss() + torch.randn(shape).numpy()


class Acting:
    def __init__(self, offset, draw):
        self.offset, self.draw = offset, draw

    def begin(self, start):
        weight = torch.tensor(start.weights["own"]["weight"])

        def act(step, state):
            assert torch.get_num_threads() == 1
            mean = (torch.tensor(state.observation) @ weight.T).numpy()
            return {"action": np.tanh(mean + self.offset + self.draw(mean.shape)).astype(np.float32)}

        return act


class Jittered:
    sizes = (1, 1)

    def __init__(self, column, draw):
        self.cut, self.draw = WindowSpec(1, first=("observation", column)), draw

    def __call__(self, windows, weights, rng):
        actions = windows.first["action"]
        return windows.first["observation"], actions + self.draw(actions.shape)


class Cloning:
    def __init__(self, inputs, draw):
        self.layer, self.draw = torch.nn.Linear(inputs, 2, bias=False), draw

    def update(self, batches, first_update, rng):
        inputs, actions = (torch.tensor(each, dtype=torch.float32) for each in batches)
        loss = (self.layer(torch.nn.functional.dropout(inputs)) - actions).square().mean()
        (gradient,) = torch.autograd.grad(loss, self.layer.weight)
        self.layer.weight.data -= 0.1 * gradient + 0.01 * float(self.draw((1,))[0])
        return {"loss": loss.item()}

    def publish(self):
        return {"weight": self.layer.weight.detach().numpy() + 0.01 * torch.randn(()).item()}

    def state(self):
        return {"weight": self.layer.weight.detach().numpy()}

    def restore(self, state):
        self.layer.weight.data = torch.tensor(state["weight"])


class WithAdam(Cloning):
    def __init__(self, inputs, draw):
        super().__init__(inputs, draw)
        self.optimiser = torch.optim.Adam(self.layer.parameters())

    def update(self, batches, first_update, rng):
        self.layer.weight.grad = torch.randn_like(self.layer.weight)
        self.optimiser.step()
        return {}


class Tiring(Acting):
    def begin(self, start):
        self.offset *= 0.5
        return super().begin(start)


def own(settings: OwnSettings, task) -> Method:
    def draw(part):
        if settings.mistake == f"unseeded {part}":
            return lambda shape: np.random.default_rng().normal(size=shape)
        return chance

    behaviour = Acting(0.1 * (AT_LOAD + draw("method")((1,))[0]), draw("behaviour"))
    view = Jittered("acton" if settings.mistake == "column" else "action", draw("view"))
    cloning = Network(
        NetworkSettings(batch=8, steps_per_update=30),
        view,
        {"steps": 0.5, "shown": 0.5},
        lambda network, setup: Cloning(task.observation_size, draw("algorithm")),
    )
    flat = flat_agent(settings, task, "flat", mix={"steps": 1})[1]
    stage = Stage(Playing(task, behaviour), 1)
    method = Method(
        behaviours={"steps": behaviour},
        learners={"own": {"own": cloning}, "flat": {"flat": flat}},
        agents={"own": Agent(behaviour, "steps")},
        stages={"shown": stage},
    )

    def with_network(**changes):
        return method + Method(learners={"more": {"more": replace(cloning, **changes)}})

    mistakes = {
        "on and off policy": with_network(settings=OnPolicy(), mix={"steps": 1}),
        "on policy mix": with_network(settings=OnPolicy()),
        "late stage": replace(method, stages={"shown": replace(stage, after=500)}),
        "early stage": with_network(mix={"shown": 0.5, "steps": 0.5}),
        "unsaved optimiser": with_network(algorithm=lambda network, setup: WithAdam(task.observation_size, chance)),
        "behaviour with memory": replace(method, behaviours={"steps": Tiring(1.0, chance)}),
        "empty stage": replace(method, stages={"shown": replace(stage, episodes=0)}),
        "endless": replace(method, agents={"own": Agent(behaviour, "shown")}),
        "filled twice": replace(method, stages={"shown": stage, "steps": stage}),
        "task": replace(method, tasks={"step": task}),
    }
    return mistakes.get(settings.mistake, method)
