"""The eight symmetries of a robot that looks the same after a quarter turn, and in a mirror."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array

# Matrices [8, 2, 2] that act on a row (x, y). Number 4a + 2b + c negates x if a, then y if b, then swaps them if c.
_PLANE = np.array(
    [np.diag([x, y])[:, order] for x in (1, -1) for y in (1, -1) for order in ([0, 1], [1, 0])], np.float32
)


def into_wedge(offset: Array) -> Array:
    """Returns, for each offset [n, 2], the number [n] of the symmetry that brings it to 0 ≤ y ≤ x."""
    x, y = offset.T
    return 4 * (x < 0) + 2 * (y < 0) + (np.abs(x) < np.abs(y))


@dataclass(frozen=True, eq=False)
class SignedPermutations:
    """One signed permutation for each symmetry, under which entry i of a row x becomes sign[i] · x[source[i]]."""

    source: Array  # [8, k]
    sign: Array  # [8, k]

    @staticmethod
    def of(matrices: Array) -> SignedPermutations:
        """Makes them from matrices [8, k, k] that act on rows."""
        return SignedPermutations(np.abs(matrices).argmax(axis=1), matrices.sum(axis=1, dtype=np.float32))

    def __call__(self, numbers: Array, rows: Array) -> Array:
        """Returns each of the rows [n, k] under the symmetry that `numbers` [n] names."""
        row_starts = np.arange(0, rows.size, rows.shape[1])[:, None]
        return rows.take(self.source.take(numbers, axis=0) + row_starts) * self.sign.take(numbers, axis=0)


@dataclass(frozen=True, eq=False)
class Symmetries:
    """What each of the eight does to an offset in the robot's frame, to the robot's senses and to its action."""

    offset: SignedPermutations
    senses: SignedPermutations
    action: SignedPermutations
    inverse_action: SignedPermutations

    @staticmethod
    def of(senses: Callable[[Array], Array], action: Callable[[Array], Array]) -> Symmetries:
        """Makes them from two functions of a symmetry's matrix [2, 2], which give its matrix for senses and actions."""
        on_senses = np.array([senses(plane) for plane in _PLANE])
        on_actions = np.array([action(plane) for plane in _PLANE])
        return Symmetries(*map(SignedPermutations.of, (_PLANE, on_senses, on_actions, on_actions.mT)))
