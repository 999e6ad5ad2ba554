"""The built-in off-policy algorithms, by the class of a role's `algorithm` settings.

A new one needs a settings class in `learners/settings.py`, a subclass of `OffPolicy` in this folder, and an entry in
`built_in_class`. For `--set flat.algorithm=NAME` to pick it, give the settings class that name as its `choice`, and add
it to the `algorithm` field of `FlatSettings`, `LowSettings` and `HighSettings`.

The algorithms are imported only when a learner makes one, since that loads torch.
"""

from typing import TYPE_CHECKING

from echelon.core.errors import InputError
from echelon.learners.algorithms.tuned_td3_spec import AgentSpec
from echelon.learners.settings import Schedule

if TYPE_CHECKING:
    from echelon.learners.algorithms.off_policy import OffPolicy
    from echelon.learners.algorithms.tuned_td3 import TunedTD3


def built_in_class(settings: Schedule) -> type[OffPolicy]:
    """Returns the algorithm that takes a network's settings."""
    from echelon.learners.algorithms.dqn import DoubleDQN
    from echelon.learners.algorithms.sac import SAC
    from echelon.learners.algorithms.td3 import TD3

    for algorithm in (TD3, SAC, DoubleDQN):
        if isinstance(getattr(settings, "algorithm", None), algorithm.settings_class):
            return algorithm
    raise InputError(
        f"{type(settings).__name__} has no settings for a built-in algorithm; "
        "give its Network an `algorithm`, or settings such as FlatSettings or LowSettings"
    )


def graphed_class(settings: Schedule) -> type[OffPolicy]:
    """Returns `built_in_class` in the form that suits a GPU."""
    from echelon.learners.algorithms.graphed import graphed

    return graphed(built_in_class(settings))


def make_tuned_td3(spec: AgentSpec) -> TunedTD3:
    from echelon.learners.algorithms.tuned_td3 import TunedTD3

    return TunedTD3(spec)
