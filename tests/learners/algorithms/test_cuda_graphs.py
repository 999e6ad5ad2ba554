"""CUDA graphs must end with their run. A CPU has none, so these tests follow the objects that would hold them."""

import gc
import weakref
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from echelon.learners.algorithms.cuda_graphs import CudaGraphs, capture_graph
from echelon.learners.algorithms.dqn import DoubleDQN
from echelon.learners.algorithms.graphed import graphed
from echelon.learners.algorithms.sac import SAC
from echelon.learners.algorithms.tuned_td3 import TunedTD3
from echelon.learners.settings import DiscreteSettings, FlatSettings
from tests.learners.rigs import BATCH, DEVICES, make_agent, transitions
from tests.rigs import tiny_run

POINT = {"lanes": 1, "lane_envs": 1, "steps": 1000, "replay_steps": 1500, "eval_every": 1000, "eval_episodes": 1}


@pytest.fixture
def no_cycle_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    ("method", "task", "settings"),
    [("hiro", None, {"steps": 360}), ("td3", "PointMaze", POINT | {"population_size": 2})],
    ids=["alone", "population"],
)
def test_a_run_frees_its_graphs_without_the_cycle_collector(
    tmp_path, monkeypatch, no_cycle_collector, method, task, settings
):
    made, captures, construct = [], [], TunedTD3.__init__

    def capture(step):
        """Like a real graph, the result does not keep the algorithm alive."""
        captures.append(weak := weakref.WeakMethod(step.func))
        arguments = step.args
        return lambda: weak()(*arguments)

    def with_graphs(self, *arguments):
        construct(self, *arguments)
        self.graphs = CudaGraphs(capture)
        made.extend([weakref.ref(self), weakref.ref(self.graphs)])

    monkeypatch.setattr(TunedTD3, "__init__", with_graphs)
    tiny_run(tmp_path, method, task, settings)
    assert captures
    assert [each() for each in made] == [None] * len(made)


def test_no_garbage_is_collected_during_a_capture(monkeypatch):
    @contextmanager
    def capturing(graph, **options):
        yield

    monkeypatch.setattr(torch.cuda, "CUDAGraph", object)
    monkeypatch.setattr(torch.cuda, "graph", capturing)
    collecting = []
    capture_graph(lambda: collecting.append(gc.isenabled()))
    assert collecting == [False] and gc.isenabled()


@pytest.mark.parametrize("device", DEVICES)
def test_replaying_one_update_of_each_phase_gives_the_same_weights(device):
    """A CPU has no graphs. There each phase's first update is called again, which tests all but the capture."""
    agents = [
        make_agent(FlatSettings(batch=BATCH, steps_per_update=1, refine_after=9, policy_delay=3), device)
        for _ in range(2)
    ]
    agents[0].graphs = None
    agents[1].graphs = CudaGraphs(capture_graph if device == "cuda" else lambda step: step)
    metrics = [[a.update(transitions(1), i, np.random.default_rng(i)) for i in (0, 6, 12)] for a in agents]
    assert metrics[0] == metrics[1]
    np.testing.assert_equal(agents[0].state(), agents[1].state())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("members", [1, 3])
@pytest.mark.parametrize(
    ("algorithm", "role", "keys"),
    [(SAC, FlatSettings, {"algorithm": "sac", "policy_delay": 3}), (DoubleDQN, DiscreteSettings, {})],
)
def test_an_algorithm_in_graphs_learns_and_logs_the_same(device, members, algorithm, role, keys):
    settings = role(batch=BATCH, steps_per_update=1, refine_after=14, **keys)
    agents = [make_agent(settings, device, algorithm=each, members=members) for each in (algorithm, graphed(algorithm))]
    if device == "cpu":
        agents[1].graphs = CudaGraphs(lambda step: step)
    rows = transitions(members, choices=algorithm is DoubleDQN)
    metrics = [[agent.update(rows, i, np.random.default_rng(i)) for i in range(0, 30, 6)] for agent in agents]
    assert metrics[0] == metrics[1]
    np.testing.assert_equal(agents[0].state(), agents[1].state())
