"""The warnings by which MuJoCo reports that a simulation has diverged, for mazes and Gymnasium tasks alike."""

import mujoco
import numpy as np

# MuJoCo answers each of these warnings by resetting the simulation. They are adjacent in its list.
DIVERGENCE_WARNINGS = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


class DivergenceWatch:
    """Watches one episode of a MuJoCo simulation, which silently starts again when it diverges."""

    def __init__(self, data: mujoco.MjData) -> None:
        self._warnings = data.warning.number[DIVERGENCE_WARNINGS]
        self._warnings[:] = 0  # not every environment's reset clears them
        self._velocities = data.qvel

    @staticmethod
    def of(data: object) -> DivergenceWatch | None:
        return DivergenceWatch(data) if isinstance(data, mujoco.MjData) else None

    def diverged(self) -> bool:
        # MuJoCo checks before it integrates, so it has not yet seen what the last substep did.
        in_range = self._velocities.dot(self._velocities) < mujoco.mjMAXVAL**2
        return not in_range or bool(np.count_nonzero(self._warnings))
