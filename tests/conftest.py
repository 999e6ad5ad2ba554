import pytest
from hypothesis import settings

from echelon.orchestration.local_ray import local_ray

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
pytest.register_assert_rewrite("tests.rigs")


@pytest.fixture(scope="module")
def shared_ray():
    """One local Ray for a module's runs, which saves each of them its start."""
    with local_ray():
        yield
