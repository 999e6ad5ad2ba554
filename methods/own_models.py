"""Letting behaviours and views run a user's torch modules.

Only arrays are published and stored. Wherever they are to be run, the module is first made again by its algorithm's
own code, from the run's seed, and `load_model` puts the arrays into a copy of it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from echelon.policies.loading import ModuleArrays
from echelon.policies.mlp import Arrays, Weights
from echelon.policies.model import MODULE_MEMBERS, Model

if TYPE_CHECKING:
    from torch import nn


class OwnModels:
    """The modules of one method. `make` makes one by its network's name, and is called once for each."""

    def __init__(self, make: Callable[[str], nn.Module]) -> None:
        self._make = make
        self._templates: dict[str, nn.Module] = {}

    def attach(self, weights: Weights) -> Weights:
        """Returns the weights, with the code that runs each of the user's modules among them."""
        return {name: self._attached(name, arrays) for name, arrays in weights.items()}

    def _attached(self, name: str, arrays: Arrays) -> Arrays:
        if MODULE_MEMBERS not in arrays:
            return arrays
        return ModuleArrays(arrays, lambda arrays: self._load(name, arrays))

    def _load(self, name: str, arrays: Arrays) -> Model:
        from echelon.learners.models.published import TorchModel  # loads torch

        if name not in self._templates:
            self._templates[name] = self._make(name)
        return TorchModel(self._templates[name], arrays)


def has_own_models(weights: Weights) -> bool:
    """Returns whether any of the published networks is a user's torch module."""
    return any(MODULE_MEMBERS in arrays for arrays in weights.values())
