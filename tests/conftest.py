import pytest
from hypothesis import settings

from echelon.orchestration.ray.local import local_ray

LONGEST = ("test_cluster.py", "test_processes.py", "test_placement.py", "test_learning.py", "test_language.py")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.rigs")


@pytest.fixture(scope="module")
def shared_ray():
    """One local Ray for a module's runs, which saves each of them its start."""
    with local_ray():
        yield


@pytest.fixture
def background():
    """Starts `echelon`, and ends it with the test."""
    from tests.rigs import command, start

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
    items.sort(key=lambda item: item.path.name not in LONGEST)
