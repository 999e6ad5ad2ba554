"""What an algorithm is made from: its network's description, and what the learner gives it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from echelon.learners.interfaces import View
from echelon.learners.settings import Schedule

MakeModule = Callable[[int, int], Any]  # from the numbers of inputs and outputs to a `torch.nn.Module`


@dataclass(frozen=True)
class Setup:
    """What a learner gives an algorithm to start from."""

    rng: np.random.Generator  # for the initial weights
    device: str
    shared: dict[Any, Any]  # one for all of the learner's networks, which keep their shared trunks in it


class NetworkSpec(Protocol):
    """What an algorithm reads of its `Network`."""

    @property
    def settings(self) -> Schedule: ...

    @property
    def view(self) -> View: ...

    @property
    def members(self) -> int: ...

    @property
    def trunk(self) -> str | None: ...

    @property
    def action_padding(self) -> tuple[int, int]: ...

    @property
    def model(self) -> MakeModule | Mapping[str, MakeModule] | None: ...
