"""The MuJoCo model of a maze."""

from collections.abc import Sequence
from functools import cache

import mujoco

from echelon.envs.mazes.maze import SMALL_BLOCK, Maze

TIMESTEP = 0.02
PHYSICS_STEPS = 5  # per action
_SMALL_BLOCK_HALF_SIZE = (0.4, 0.4, 0.2)
_BLOCK_MASS = 0.0002
_BOX = mujoco.mjtGeom.mjGEOM_BOX


@cache
def build_model(maze: Maze) -> mujoco.MjModel:
    """Returns a maze's model. The robot's joints come first, then the small block's, then the large blocks'."""
    spec = mujoco.MjSpec.from_string(maze.robot.xml())
    spec.option.timestep = TIMESTEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4
    for motor in spec.actuators:
        motor.gear[0] = maze.robot.gear
    half_cell = maze.cell / 2
    half_height = maze.cell / 4
    for centre, half_size in maze.walls():
        spec.worldbody.add_geom(
            type=_BOX,
            pos=[*centre, half_height],
            size=[*half_size, half_height],
            conaffinity=1,
            rgba=[0.4, 0.4, 0.4, 1],
        )
    if maze.small_block:
        _add_block(spec, SMALL_BLOCK, _SMALL_BLOCK_HALF_SIZE, spins=True)
    large_blocks = sorted(maze.cells("B"))
    for x, y in large_blocks:
        position = (x * maze.cell, y * maze.cell, half_height)
        _add_block(spec, position, (half_cell, half_cell, half_height), spins=False)
    # Soft contacts would let the robot sink into a large block, and squeeze that block into the walls.
    impedance = 0.995 if large_blocks else 0.8
    for geom in spec.geoms:
        geom.solimp[:3] = [impedance, impedance, 0.01]
    # These skip bookkeeping that one small robot does not need. The equations of motion stay the same.
    spec.compiler.fusestatic = True
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    return spec.compile()


def _add_block(spec: mujoco.MjSpec, centre: Sequence[float], half_size: Sequence[float], spins: bool) -> None:
    body = spec.worldbody.add_body(pos=centre)
    body.add_geom(type=_BOX, size=half_size, mass=_BLOCK_MASS, conaffinity=1, rgba=[0.9, 0.1, 0.1, 1])
    free = {"armature": 0, "damping": 0, "limited": mujoco.mjtLimited.mjLIMITED_FALSE}
    for axis in ([1, 0, 0], [0, 1, 0]):
        body.add_joint(type=mujoco.mjtJoint.mjJNT_SLIDE, axis=axis, **free)
    if spins:
        body.add_joint(type=mujoco.mjtJoint.mjJNT_BALL, **free)
