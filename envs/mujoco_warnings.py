"""The warnings by which MuJoCo reports that a simulation has diverged, for mazes and Gymnasium tasks alike."""

import mujoco

# MuJoCo answers each of these warnings by resetting the simulation. They are adjacent in its list.
DIVERGENCE_WARNINGS = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)
