"""The off-policy algorithms, by the class of a role's `algorithm` settings.

A new one needs a settings class in `learners/settings.py`, a subclass of `OffPolicy` in this folder, and an entry in
`_ALGORITHMS`. Each is imported only when a learner makes it, since that loads torch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from echelon.core.errors import InputError
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.settings import CriticSettings, DQNSettings, TD3Settings

if TYPE_CHECKING:
    from echelon.learners.algorithms.off_policy import OffPolicy


def _td3(spec: AgentSpec) -> OffPolicy:
    from echelon.learners.algorithms.td3 import TD3

    return TD3(spec)


def _double_dqn(spec: AgentSpec) -> OffPolicy:
    from echelon.learners.algorithms.dqn import DoubleDQN

    return DoubleDQN(spec)


_ALGORITHMS: dict[type[CriticSettings], Callable[[AgentSpec], OffPolicy]] = {
    TD3Settings: _td3,
    DQNSettings: _double_dqn,
}


def make_off_policy(spec: AgentSpec) -> OffPolicy:
    """Makes the algorithm that is registered for the class of `spec.settings.algorithm`, or for its nearest base."""
    settings_class = type(spec.settings.algorithm)
    for base in settings_class.__mro__:
        if base in _ALGORITHMS:
            return _ALGORITHMS[base](spec)
    raise InputError(f"no built-in algorithm takes {settings_class.__name__}; give its Network an `algorithm`")
