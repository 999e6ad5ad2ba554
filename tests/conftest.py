import os
from functools import cache
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

from echelon.envs.gym.settings import GymSettings
from echelon.envs.gym.task import gym_task
from echelon.orchestration.ray.local import local_ray

pytest.register_assert_rewrite("tests.rigs")
from tests.rigs import REACH, command, start  # noqa: E402

TESTS = Path(__file__).parent
LONGEST = (
    "orchestration/placement/test_placement.py",
    "orchestration/ray/test_cluster.py",
    "cli/test_processes.py",
    "orchestration/leases/test_sharing.py",
    "orchestration/suites/test_running.py",
    "methods/test_learning.py",
    "orchestration/ray/test_growth.py",
    "runs/test_stored_work.py",
    "methods/language/test_language.py",
    "orchestration/test_train.py",
    "test_manual.py",
)

# Ray lowers its workers' priority, and they would then starve beside the other tests.
os.environ.setdefault("RAY_worker_niceness", "0")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """As in a run's workers. Beside other tests, a pool's threads would spend most of their time spinning."""
    torch.set_num_threads(1)
    threadpool_limits(1)


@pytest.fixture(scope="module")
def shared_ray():
    """One local Ray for a module's runs, which saves each of them its start."""
    with local_ray():
        yield


@pytest.fixture(autouse=True)
def reach_is_tried_once(request, monkeypatch):
    """Hundreds of runs take Reach as it is, and its trial would be half of each. The tests of envs/ try it afresh."""
    if request.path.is_relative_to(TESTS / "envs"):
        return

    def remembering(name, settings):
        return plain_reach() if (name, settings) == (REACH, GymSettings()) else gym_task(name, settings)

    monkeypatch.setattr("echelon.envs.gym.task.gym_task", remembering)


@cache
def plain_reach():
    return gym_task(REACH, GymSettings())


@pytest.fixture
def background():
    """Starts `echelon`, and ends it with the test."""
    started = []

    def background(*words, settings=None, **options):
        started.append(start(command(*words, settings=settings), start_new_session=True, **options))
        return started[-1]

    yield background
    for process in started:
        process.kill()
        process.communicate()


def pytest_collection_modifyitems(items):
    """The longest files go first, so that parallel workers finish together."""
    ranks = {TESTS / file: rank for rank, file in enumerate(LONGEST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))
