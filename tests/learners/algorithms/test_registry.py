"""Which algorithm a network gets if it names none."""

import pytest

from echelon.core.errors import InputError
from echelon.learners.algorithms.dqn import DoubleDQN
from echelon.learners.algorithms.td3 import TD3
from echelon.learners.settings import ChooserSettings, FlatSettings, NetworkSettings, RoleSettings
from tests.learners.rigs import make_agent


@pytest.mark.parametrize(("settings", "algorithm"), [(FlatSettings(), TD3), (ChooserSettings(), DoubleDQN)])
def test_the_algorithm_follows_from_the_settings(settings, algorithm):
    assert type(make_agent(settings)) is algorithm


@pytest.mark.parametrize("settings", [NetworkSettings(), RoleSettings()])
def test_settings_that_name_no_algorithm_are_refused(settings):
    with pytest.raises(InputError, match="give its Network an `algorithm`"):
        make_agent(settings)
