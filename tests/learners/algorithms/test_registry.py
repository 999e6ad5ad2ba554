"""Which algorithm a network gets if it names none."""

import pytest
from torch import nn

from echelon.core.errors import InputError
from echelon.learners.algorithms.dqn import DoubleDQN
from echelon.learners.algorithms.sac import SAC
from echelon.learners.algorithms.td3 import TD3
from echelon.learners.algorithms.tuned_td3 import TunedTD3
from echelon.learners.settings import ChooserSettings, FlatSettings, NetworkSettings, RoleSettings
from tests.learners.rigs import make_agent


@pytest.mark.parametrize(
    ("settings", "algorithm"),
    [(FlatSettings(), TunedTD3), (FlatSettings(algorithm="sac"), SAC), (ChooserSettings(), DoubleDQN)],
)
def test_the_algorithm_follows_from_the_settings(settings, algorithm):
    assert type(make_agent(settings)) is algorithm


@pytest.mark.parametrize("settings", [NetworkSettings(), RoleSettings()])
def test_settings_that_name_no_algorithm_are_refused(settings):
    with pytest.raises(InputError, match="give its Network an `algorithm`"):
        make_agent(settings)


def test_td3_with_a_users_model_takes_the_readable_form():
    assert type(make_agent(FlatSettings(), model={"actor": nn.Linear})) is TD3


def test_an_algorithm_refuses_the_settings_of_another():
    with pytest.raises(InputError, match=r"SAC needs SACSettings, and was given TD3Settings; set .* algorithm=sac"):
        make_agent(FlatSettings(), algorithm=SAC)
