"""CUDA graphs must end with their run. A CPU has none, so these tests follow the objects that would hold them."""

import gc
import weakref
from contextlib import contextmanager

import pytest
import torch

from echelon.learners.algorithms import cuda_graphs as graphs
from echelon.learners.models import trainable as trained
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
    made, captures, construct = [], [], trained.Descent.__init__

    def capture(step):
        """Like a real graph, the result does not keep the algorithm alive."""
        captures.append(weak := weakref.WeakMethod(step.func))
        arguments = step.args
        return lambda: weak()(*arguments)

    def with_graphs(self, *arguments):
        construct(self, *arguments)
        self.graphs = graphs.Graphs(capture)
        made.extend([weakref.ref(self), weakref.ref(self.graphs)])

    monkeypatch.setattr(trained.Descent, "__init__", with_graphs)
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
    graphs.captured(lambda: collecting.append(gc.isenabled()))
    assert collecting == [False] and gc.isenabled()
