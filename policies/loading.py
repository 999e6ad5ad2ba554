"""From a network's published arrays to a function that runs it."""

from collections.abc import Callable

from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.policies.mlp import Arrays, NumpyMLP
from echelon.policies.model import Model


class ModuleArrays(dict[str, Array]):
    """The arrays of a user's torch module, with the code that runs them, which is never stored."""

    def __init__(self, arrays: Arrays, load: Callable[[Arrays], Model]) -> None:
        super().__init__(arrays)
        self.load = load


def load_model(arrays: Arrays) -> Model:
    """Returns a network as a function of NumPy arrays, whether it is the built-in MLP or a torch module of your own.

    In a behaviour's `begin` write `load_model(start.weights[name])`, and in a view `load_model(weights[name])`.
    """
    if isinstance(arrays, ModuleArrays):
        return arrays.load(arrays)
    if "w0" not in arrays:
        raise InputError(
            "load_model takes the weights that a behaviour or a view is given, of a network whose algorithm "
            f"publishes a model; these have {', '.join(arrays) or 'no arrays'}"
        )
    return NumpyMLP(arrays)
